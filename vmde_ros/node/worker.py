"""The threads that estimate, so that the executor stays free to receive odometry."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial

from vmde_ros.backends.threads import Result, SecondThread, keep_freed_memory, limit_threads
from vmde_ros.errors import VmdeError
from vmde_ros.estimate import DepthEstimate
from vmde_ros.frame import Skipped
from vmde_ros.messages.assembler import FrameAssembler, Input
from vmde_ros.messages.header import Message
from vmde_ros.pipeline import Pipeline

_INBOX_SIZES = {Input.IMAGE: 32, Input.CAMERA_INFO: 1, Input.SCAN: 64}


class Worker:
    def __init__(
        self,
        assembler: FrameAssembler,
        pipeline: Pipeline,
        deliver: Callable[[DepthEstimate | Skipped], None],
    ) -> None:
        self.assembler, self._pipeline, self._deliver = assembler, pipeline, deliver
        self.failure: Exception | None = None
        self._inboxes: dict[Input, deque[Message]] = {
            kind: deque(maxlen=_INBOX_SIZES.get(kind, 5000)) for kind in Input
        }
        self._finishing: list[Future[None]] = []
        self._mail, self._stopping = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="vmde estimator")
        self._thread.start()

    def receive(self, kind: Input, message: Message) -> None:
        self._inboxes[kind].append(message)
        self._mail.set()

    def stop(self) -> None:
        self._stopping.set()
        self._mail.set()
        self._thread.join()

    def _run(self) -> None:
        limit_threads(self._pipeline.settings.threads)
        keep_freed_memory()
        try:
            with SecondThread(self._pipeline.settings) as second:
                while self._mail.wait() and not self._stopping.is_set():
                    self._mail.clear()
                    self._work(second)
        except Exception as error:  # the node raises it again, on the main thread
            self.failure = error

    def _work(self, second: SecondThread) -> None:
        for kind, inbox in self._inboxes.items():
            while inbox:
                self.assembler.add(kind, inbox.popleft())
        for result in self.assembler.take(newest_only=True):
            if isinstance(result, Skipped):
                self._deliver(result)
                continue
            finish = _attempt(partial(self._pipeline.begin, result), result.stamp)
            if isinstance(finish, Skipped):
                self._deliver(finish)
                continue
            # No frame queues behind another: it would only grow old there.
            wait(self._finishing)
            self._finishing = [second.start(partial(self._finish, finish, result.stamp))]

    def _finish(self, finish: Callable[[], Callable[[], DepthEstimate]], stamp: int) -> None:
        try:
            self._deliver(_attempt(lambda: finish()(), stamp))
        except Exception as error:
            self.failure = error


def _attempt(work: Callable[[], Result], stamp: int) -> Result | Skipped:
    try:
        return work()
    except VmdeError as reason:
        return Skipped(stamp, str(reason))
