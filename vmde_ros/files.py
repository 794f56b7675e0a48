"""Writing outputs so that a crash, a full disk or a slip of the hand loses nothing."""

import errno
import hashlib
import io
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from filelock import FileLock

from vmde_ros.errors import VmdeError

_SCRATCH_PREFIX = ".vmde-draft-"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def fingerprint(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def in_natural_order(paths: Iterable[Path]) -> list[Path]:
    """By name, with 2 before 10."""
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(32), path.name))


def require_free(path: Path, force: bool) -> None:
    """Fail before the work starts if its result could not be written."""
    if path.exists() and not force:
        raise VmdeError(f"{path} exists already. Choose another name, or pass --force.")
    if path.is_dir():
        raise VmdeError(f"{path} is a folder; a file name is needed.")
    path.parent.mkdir(parents=True, exist_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomically(path) as draft:
        draft.write_text(text, encoding="utf-8")


def save_array(path: Path, array: np.ndarray) -> None:
    """As np.save, whose own error for a full disk gives a count of bytes and no cause."""
    buffer = io.BytesIO()
    np.save(buffer, array)
    with writing(path):
        path.write_bytes(buffer.getbuffer())


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """A place to write a file or folder, which takes the name `path` once it is whole."""
    with writing(path):
        if path.is_char_device() or path.is_fifo():  # such as /dev/stdout, not to be replaced
            yield path
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        with scratch_folder(target.parent) as folder:
            draft = folder / target.name
            yield draft
            for file in filter(Path.is_file, folder.rglob("*")):
                with file.open("r+b") as written:
                    os.fsync(written.fileno())
            draft.replace(target)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Names `path` if the disk fills up, which the system's own error does not."""
    try:
        yield
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        raise VmdeError(f"{path} was not written: {error.strerror}.") from error


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder that is removed afterwards or, if the process is killed, by the next call.

    Its owner holds a lock for as long as it lives, and takes it before `work` exists.
    """
    for left in list(parent.glob(f"{_SCRATCH_PREFIX}*")):
        with suppress(OSError):  # in use, or another user's
            if (left / "work").is_dir():
                with FileLock(left / "lock", timeout=0):
                    shutil.rmtree(left)
    folder = Path(tempfile.mkdtemp(prefix=_SCRATCH_PREFIX, dir=parent))
    try:
        with FileLock(folder / "lock"):
            (folder / "work").mkdir()
            yield folder / "work"
    finally:
        shutil.rmtree(folder, ignore_errors=True)
