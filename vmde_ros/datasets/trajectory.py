"""Pose files in the TUM format, and lists of times."""

import math
import re
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

import numpy as np

from vmde_ros.errors import VmdeError
from vmde_ros.frame import NANOSECONDS

_COLUMNS = ("time", "x", "y", "z", "qx", "qy", "qz", "qw")
_FORM = "timestamp tx ty tz qx qy qz qw"
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,3})?", re.IGNORECASE)
_MAX_STEP = 10 * NANOSECONDS


def parse_stamp(text: str) -> int | None:
    """Nanoseconds, from seconds. A time since 1970 shows by its size if it is in ms, us or ns."""
    if not _NUMBER.fullmatch(text):
        return None
    seconds = Decimal(text)
    for _ in range(3):
        if seconds > 10**11:
            seconds /= 1000
    return round(seconds * NANOSECONDS) if 0 <= seconds < 2**31 else None


def read_poses(path: Path) -> dict[int, list[float] | None]:
    """[x, y, z, qx, qy, qz, qw] by stamp, in order of time; None where the tracking was lost."""
    poses: dict[int, list[float] | None] = {}
    order, width = list(range(8)), 8
    for place, cells in _rows(path):
        if not _NUMBER.fullmatch(cells[0]):
            if named := _column_order(cells):
                order, width = named, len(cells)
                continue
            if cells[0].startswith("#") or not any(map(_NUMBER.fullmatch, cells[1:])):
                continue
            if not poses and len(cells) != width:  # a title
                continue
        if not poses and len(cells) == 8 < width:  # the heading has other words too
            order, width = [sorted(order).index(column) for column in order], 8
        if len(cells) != width:
            raise VmdeError(f"{place} has {len(cells)} values, not {width}. A pose is `{_FORM}`.")
        stamp = _stamp(place, cells[order[0]])
        vector = _pose(place, [cells[column] for column in order[1:]])
        if poses.setdefault(stamp, vector) != vector:
            raise VmdeError(f"{place} repeats an earlier time. Were the times rounded on saving?")
    if not any(poses.values()):
        raise VmdeError(f"{path} holds no pose. It must be UTF-8 text with lines of `{_FORM}`.")
    if len(poses) > 1 and np.median(np.diff(sorted(poses))) > _MAX_STEP:
        raise VmdeError(f"The poses in {path} are over 10 s apart. Are its times in seconds?")
    return dict(sorted(poses.items()))


def read_times(path: Path) -> list[tuple[int, str]]:
    """Each line's stamp, and the name of the file that follows it, if any."""
    return [
        (_stamp(place, cells[0]), " ".join(cells[1:]).rpartition("/")[2])
        for place, cells in _rows(path)
        if cells[0][:1].isdigit()
    ]


def _rows(path: Path) -> Iterator[tuple[str, list[str]]]:
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    for number, line in enumerate(text.splitlines(), 1):
        line = re.sub(r"\s#.*|\[([a-z][^]]*)?]|\([a-z][^)]*\)|\"", "", line.strip()).rstrip(",; \t")
        # Where something else parts the values, a comma is a decimal point.
        if re.search(r";|\t|\d +[-\d]", line) and not re.search(r",\s", line):
            line = line.replace(",", ".")
        if line := line.strip():
            yield (
                f"{path}, line {number},",
                re.split(r"\s*[,;]\s*|\s+", re.sub(r"^#\s+", "#", line)),
            )


def _column_order(cells: list[str]) -> list[int] | None:
    """Where each of _COLUMNS is, if the cells are headings. Some tools put qw first."""
    names = []
    for cell in cells:
        name = cell.lower().lstrip("#%")
        if re.search("time|stamp|^(t|ts|secs?|seconds)$", name):
            name = "time"
        elif re.search("^(q|r[xyzw]$)|quat|orient|rotation", name):
            name = f"q{name[-1]}"
        elif re.search("(^[tp]?|[_.]|pos)[xyz]$", name):
            name = name[-1]
        names.append(name)
    if "time" not in names:
        names[0] = "time"
    return [names.index(name) for name in _COLUMNS] if set(_COLUMNS) <= set(names) else None


def _stamp(place: str, text: str) -> int:
    stamp = parse_stamp(text)
    if stamp is None:
        raise VmdeError(f"{place} has '{text}' where a time in seconds, from 0 up, is needed.")
    return stamp


def _pose(place: str, cells: list[str]) -> list[float] | None:
    try:
        vector = [float(cell) for cell in cells]
    except ValueError as error:
        raise VmdeError(f"{place} has a value that is not a number ({error}).") from error
    length = math.hypot(*vector[3:])
    if not (length and all(map(math.isfinite, vector))):
        return None
    if abs(length - 1) > 0.02:
        raise VmdeError(f"{place} has a quaternion of length {length:.3g}. A pose is `{_FORM}`.")
    return vector
