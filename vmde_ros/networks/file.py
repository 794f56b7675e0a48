"""The one container for models and checkpoints: safetensors with versioned JSON metadata."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from vmde_ros.errors import VmdeError
from vmde_ros.files import atomically

FORMAT_VERSION = 1
MAX_FILE_BYTES = 2**30
_METADATA_KEY = "vmde"
_CHECKSUM_KEY = "sha256"  # files from release 0.1 have none


def write_file(
    path: Path, kind: str, tensors: Mapping[str, Tensor], metadata: Mapping[str, Any]
) -> None:
    header = {"format_version": FORMAT_VERSION, "kind": kind, **metadata}
    packed = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    if broken := _not_finite(packed):
        raise VmdeError(f"{path} was not written: its {broken[0]} is not finite.")
    header[_CHECKSUM_KEY] = _checksum(packed, header)
    with atomically(path) as draft:
        draft.write_bytes(save(packed, {_METADATA_KEY: json.dumps(header)}))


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
        stated = metadata.pop(_CHECKSUM_KEY, None)
        if stated is not None and stated != _checksum(tensors, metadata):
            raise VmdeError(f"{path} is damaged: its checksum does not match. Copy it again.")
        if broken := _not_finite(tensors):
            raise VmdeError(f"{path} is damaged: its {broken[0]} is not finite. Copy it again.")
        yield tensors, metadata
    except (SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise VmdeError(f"{path} is not a vmde_ros {kind}, or is damaged ({error!r}).") from error


def kind_of(path: Path) -> str:
    """Empty if that cannot be told; `read_file` then says what is wrong."""
    try:
        with safe_open(path, "pt") as file:
            return json.loads((file.metadata() or {})[_METADATA_KEY])["kind"]
    except (OSError, SafetensorError, KeyError, TypeError, ValueError):
        return ""


def _checksum(tensors: Mapping[str, Tensor], metadata: Mapping[str, Any]) -> str:
    digest = hashlib.sha256(json.dumps(metadata).encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(json.dumps([name, tensor.shape]).encode())
        digest.update(tensor.reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


def _not_finite(tensors: Mapping[str, Tensor]) -> list[str]:
    return [name for name, tensor in tensors.items() if not tensor.isfinite().all()]
