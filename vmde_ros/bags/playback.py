"""Drives the frame assembler from a bag, as the node drives it from subscriptions."""

from collections import Counter
from collections.abc import Callable, Iterator

from vmde_ros.bags.reader import Bag, Record
from vmde_ros.bags.topics import TopicChoice, find_inputs
from vmde_ros.errors import VmdeError
from vmde_ros.frame import Frame, Skipped
from vmde_ros.messages.assembler import FrameAssembler, Input
from vmde_ros.messages.header import Message
from vmde_ros.messages.picture_maker import read_ignore_mask
from vmde_ros.settings import Settings


class Playback:
    def __init__(self, bag: Bag, choice: TopicChoice, settings: Settings) -> None:
        self.bag = bag
        self.topics = find_inputs(bag, choice, bool(settings.odom_frame), settings.use_scan)
        self.assembler = FrameAssembler(
            settings, self.topics[Input.IMAGE], read_ignore_mask(settings)
        )
        self.image_count = bag.count(self.topics[Input.IMAGE])
        self.skipped: Counter[str] = Counter()
        self.on_record: Callable[[Input, Record], None] = lambda *_: None

    def frames(self) -> Iterator[Frame]:
        """Every usable image, in order. The others are counted by reason in `skipped`."""
        for result in self._results():
            if isinstance(result, Frame):
                yield result
            else:
                self.skipped[result.reason] += 1
        if self.skipped.total() == self.image_count:
            reason = self.skipped.most_common(1)[0][0]
            raise VmdeError(f"No image in {self.bag.path} is usable. {reason}")

    def inputs(self) -> Iterator[tuple[Input, Message]]:
        kinds = {topic: kind for kind, topic in self.topics.items()}
        for record in self.bag.records(kinds):
            self.on_record(kinds[record.topic], record)
            yield kinds[record.topic], record.message

    def _results(self) -> Iterator[Frame | Skipped]:
        for kind, message in self.inputs():
            self.assembler.add(kind, message)
            yield from self.assembler.take()
        self.assembler.give_up()
        yield from self.assembler.take()
