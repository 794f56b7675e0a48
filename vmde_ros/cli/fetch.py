"""Download the image encoder that the single-image network needs (88 MB, Apache-2.0)."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from huggingface_hub import hf_hub_download

from vmde_ros.errors import VmdeError
from vmde_ros.networks.dinov2 import FILE_NAME, REPOSITORY, REVISION, default_folder, load_encoder


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        metavar="FOLDER",
        type=Path,
        nargs="?",
        help="to name in the `encoder` setting; by default, where the node looks without it",
    )


def run(arguments: Namespace) -> None:
    folder = (arguments.folder or default_folder()).expanduser()
    if not (folder / FILE_NAME).exists():
        folder.mkdir(parents=True, exist_ok=True)
        try:
            hf_hub_download(REPOSITORY, FILE_NAME, revision=REVISION, local_dir=folder)
        except Exception as error:  # the hub's releases raise from different HTTP libraries
            raise VmdeError(
                f"The encoder could not be downloaded ({error}). Run this on a machine that is "
                f"online, and copy {FILE_NAME} from there into {folder}."
            ) from error
    load_encoder(str(folder))
    print(f"{REPOSITORY} is in {folder}.")
