"""Writing outputs so that a crash or a slip of the hand loses nothing."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vmde_ros.errors import VmdeError


def fingerprint(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def require_free(path: Path, force: bool) -> None:
    """Fail before the work starts if its result could not be written."""
    if path.exists() and not force:
        raise VmdeError(f"{path} exists already. Choose another name, or pass --force.")
    if path.is_dir():
        raise VmdeError(f"{path} is a folder; a file name is needed.")
    path.parent.mkdir(parents=True, exist_ok=True)


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """A place to write a file or folder, which takes the name `path` once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    staging = Path(tempfile.mkdtemp(prefix=f".{path.name}.", dir=path.parent))
    try:
        draft = staging / path.name
        yield draft
        if draft.is_file():
            with draft.open("rb") as written:
                os.fsync(written.fileno())
        draft.replace(path)
    finally:
        shutil.rmtree(staging)
