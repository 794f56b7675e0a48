"""What /diagnostics and the log say about the node."""

import threading
import time
from collections import deque

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus, KeyValue

from vmde_ros.estimate import DepthEstimate
from vmde_ros.frame import NANOSECONDS, Skipped
from vmde_ros.mapping.obstacles import BEARINGS

_RECENT_SECONDS = 3.0


class Health:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._output_times: deque[float] = deque(maxlen=1000)
        self._latest: DepthEstimate | None = None
        self._latency = 0.0
        self._dropped = 0
        self._last_skip = ("", -np.inf)

    def record(self, result: DepthEstimate | Skipped, ros_time: int) -> None:
        with self._lock:
            if isinstance(result, Skipped):
                self._dropped += 1
                self._last_skip = (result.reason, time.monotonic())
            else:
                self._output_times.append(time.monotonic())
                self._latest = result
                self._latency = (ros_time - result.frame.stamp) / NANOSECONDS

    def statuses(
        self, name: str, device: str, waiting_for: str, scan_problem: str = ""
    ) -> list[DiagnosticStatus]:
        """Of the depth and, since the rest can be amiss while that is good, of the rest."""
        with self._lock:
            since = time.monotonic() - _RECENT_SECONDS
            recent = sum(moment > since for moment in self._output_times)
            estimate = self._latest if recent else None
            values = {
                "rate (Hz)": f"{recent / _RECENT_SECONDS:.1f}",
                "dropped images": str(self._dropped),
                "device": device,
            }
            if estimate is None:
                reason, when = self._last_skip
                level, text = DiagnosticStatus.ERROR, reason if when > since else waiting_for
            else:
                level = DiagnosticStatus.WARN if estimate.warning else DiagnosticStatus.OK
                text = estimate.warning or "Publishing depth."
                values |= {
                    "latency (s)": f"{self._latency:.3f}",
                    "sources": ", ".join(estimate.sources),
                    "reliable share": f"{estimate.mask.mean():.3f}",
                    "reliable share ahead": f"{_middle_third(estimate.mask).mean():.3f}",
                }
        return [
            _status(name, device, level, text, values),
            _status(f"{name}: obstacles", device, *_obstacles(estimate)),
            _status(f"{name}: calibration", device, *_calibration(estimate, scan_problem)),
        ]


def _obstacles(estimate: DepthEstimate | None) -> tuple[bytes, str, dict[str, str]]:
    if estimate is None:
        return DiagnosticStatus.ERROR, "There are no obstacles without depth.", {}
    if estimate.obstacles is None:
        return DiagnosticStatus.WARN, estimate.no_floor, {}
    ahead = np.abs(BEARINGS).argmin()
    values = {
        "nearest obstacle (m)": f"{estimate.obstacles.scan.min():.2f}",
        "free ahead (m)": f"{estimate.obstacles.free[ahead]:.2f}",
    }
    return DiagnosticStatus.OK, "Publishing obstacles.", values


def _calibration(
    estimate: DepthEstimate | None, scan_problem: str
) -> tuple[bytes, str, dict[str, str]]:
    if estimate is None or estimate.calibration is None:
        return DiagnosticStatus.STALE, "Nothing is being measured.", {}
    notes = estimate.calibration.notes()
    if scan_problem:
        notes = [*notes, f"The LiDAR is not used. {scan_problem}"]
    level = DiagnosticStatus.WARN if notes else DiagnosticStatus.OK
    text = " ".join(notes) or "Nothing contradicts the stated calibration."
    return level, text, estimate.calibration.readings()


def _status(
    name: str, device: str, level: bytes, text: str, values: dict[str, str]
) -> DiagnosticStatus:
    pairs = [KeyValue(key=key, value=value) for key, value in values.items()]
    return DiagnosticStatus(level=level, name=name, message=text, hardware_id=device, values=pairs)


def _middle_third(mask: np.ndarray) -> np.ndarray:
    height, width = mask.shape
    return mask[height // 3 : -height // 3, width // 3 : -width // 3]
