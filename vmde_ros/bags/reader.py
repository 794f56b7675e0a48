"""A recording, opened for reading."""

import tempfile
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import yaml
import zstandard

from vmde_ros.bags.storage import BY_SUFFIX, Storage, Topic
from vmde_ros.errors import VmdeError
from vmde_ros.files import in_natural_order, scratch_folder, writing
from vmde_ros.frame import NANOSECONDS
from vmde_ros.messages.header import Message

_REPAIR = "Save what is whole with `mcap recover`, sqlite3's `.recover` or `rosbag reindex`."


@dataclass(frozen=True)
class Record:
    topic: str
    received: int  # when the recorder got it, nanoseconds
    message: Message


class Bag:
    def __init__(self, path: Path) -> None:
        self.path = path
        if not path.exists():
            raise VmdeError(f"There is no bag at {path}.")
        with ExitStack() as cleanup:
            opened = {file: _open(file, cleanup) for file in _files(path)}
            self._cleanup = cleanup.pop_all()
        self._files = {file: each for file, each in opened.items() if each.counts.total()}
        self._counts = sum((each.counts for each in self._files.values()), Counter[Topic]())
        # Of two types on one topic, the commoner counts.
        self.types = dict(topic for topic, _ in reversed(self._counts.most_common()))
        times = [time for each in self._files.values() for time in each.span] or [0]
        self._start, self.seconds = min(times), (max(times) - min(times)) / NANOSECONDS

    def __enter__(self) -> "Bag":
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def count(self, topic: str) -> int:
        return self._counts[Topic(topic, self.types[topic])]

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        """The messages of those topics, in the order of recording. No other topic is decoded."""
        wanted = {Topic(*each) for each in self.types.items() if each[0] in topics}
        received = self._start
        for file, storage in self._files.items():
            missing = sum(storage.counts[topic] for topic in wanted)
            try:
                for topic, received, message in storage.messages(wanted) if missing else ():
                    missing -= 1
                    yield Record(topic, received, message)
            except Exception as error:  # damaged bytes can make a parser raise anything
                raise VmdeError(
                    f"{file} is damaged: a chunk or message after "
                    f"{(received - self._start) / NANOSECONDS:.1f} s cannot be read "
                    f"({_describe(error)}). {_REPAIR}"
                ) from error
            if missing > 0:
                raise VmdeError(f"{file} is damaged: a chunk lacks {missing} messages. {_REPAIR}")

    def first(self, topic: str) -> Message:
        return next(self.records([topic])).message


def _files(path: Path) -> list[Path]:
    """The files themselves say all else that metadata.yaml does, which recorders get wrong."""
    if not path.is_dir():
        return [path]
    metadata = path / "metadata.yaml"
    if metadata.is_file() and metadata.stat().st_size:
        try:
            listed = yaml.safe_load(metadata.read_bytes())["rosbag2_bagfile_information"]
            return [path / Path(name).name for name in listed["relative_file_paths"]]
        except (yaml.YAMLError, KeyError, TypeError) as error:
            raise VmdeError(f"{metadata} is damaged. Move it away; it is not needed.") from error
    # Playing a compressed bag leaves an unpacked copy beside each file.
    found = {
        file.name.removesuffix(".zstd"): file
        for pattern in ("*.mcap.zstd", "*.db3.zstd", "*.mcap", "*.db3")
        for file in path.glob(pattern)
    }
    if not found:
        raise VmdeError(f"{path} is not a bag: it holds no metadata.yaml, .mcap or .db3 file.")
    return in_natural_order(found.values())


def _open(file: Path, cleanup: ExitStack) -> Storage:
    name = Path(file.name.removesuffix(".zstd"))
    if name.suffix not in BY_SUFFIX:
        raise VmdeError(f"{file} is not a bag: give a bag's folder, or a .mcap, .db3 or .bag file.")
    if not file.is_file():
        raise VmdeError(f"{file} is missing, though the bag's metadata.yaml lists it.")
    unpacked = file
    with file.open("rb") as packed:
        try:
            if file.suffix == ".zstd":
                scratch = cleanup.enter_context(scratch_folder(Path(tempfile.gettempdir())))
                unpacked = scratch / name
                with writing(unpacked), unpacked.open("wb") as copy:
                    zstandard.ZstdDecompressor().copy_stream(packed, copy)
            return BY_SUFFIX[name.suffix](unpacked)
        except VmdeError:
            raise
        except Exception as error:
            raise VmdeError(
                f"{file} cannot be read as a bag ({_describe(error)}). Was the recording cut "
                f"short? {_REPAIR}"
            ) from error


def _describe(error: Exception) -> str:
    return str(error).rstrip(".")[:200] or type(error).__name__
