"""The one container for models and checkpoints: safetensors with versioned JSON metadata."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from vmde_ros.errors import VmdeError
from vmde_ros.files import atomically

FORMAT_VERSION = 1
MAX_FILE_BYTES = 2**30
_METADATA_KEY = "vmde"


def write_file(
    path: Path, kind: str, tensors: Mapping[str, Tensor], metadata: Mapping[str, Any]
) -> None:
    header = json.dumps({"format_version": FORMAT_VERSION, "kind": kind, **metadata})
    packed = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with atomically(path) as draft:
        draft.write_bytes(save(packed, {_METADATA_KEY: header}))


@contextmanager
def read_file(path: Path, kind: str) -> Iterator[tuple[dict[str, Tensor], dict[str, Any]]]:
    """The tensors and the metadata. What the caller finds missing in them is reported as damage."""
    if not path.is_file():
        raise VmdeError(f"There is no {kind} at {path}.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise VmdeError(f"{path} is larger than the 1 GiB that a {kind} may have.")
    try:
        with safe_open(path, "pt") as file:
            metadata = json.loads((file.metadata() or {})[_METADATA_KEY])
            if metadata["format_version"] > FORMAT_VERSION:
                raise VmdeError(f"{path} was written by a newer vmde_ros. Upgrade to open it.")
            if metadata["kind"] != kind:
                raise VmdeError(f"{path} is a {metadata['kind']}, not a {kind}.")
            names = file.keys()
            tensors = {name: file.get_tensor(name) for name in names}
        yield tensors, metadata
    except (SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise VmdeError(f"{path} is not a vmde_ros {kind}, or is damaged ({error!r}).") from error
