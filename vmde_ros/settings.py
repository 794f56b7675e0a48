"""Every setting, once. ROS parameters, `-p` overrides and the reference page come from here."""

import difflib
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from numbers import Real
from typing import Any

from vmde_ros.errors import VmdeError


@dataclass(frozen=True)
class Rule:
    """What a setting means and which values it takes."""

    description: str
    limits: tuple[float, float] | None = None
    choices: tuple[str, ...] = ()
    live: bool = False  # may change while the node runs


def _setting(default: Any, description: str, **rule: Any) -> Any:
    return field(default=default, metadata={"rule": Rule(description, **rule)})


@dataclass(frozen=True)
class Settings:
    model: str = _setting(
        "", "A model from `vmde train`, to fuse with the bundled parallax network."
    )
    encoder: str = _setting(
        "",
        "A folder with the single-image network's encoder. Unset, it is the one that `vmde fetch` "
        "fills. `none` runs without that network.",
    )
    single_image_rate: float = _setting(
        0.0,
        "The single-image network runs at most this often, in hertz, and less while the view "
        "stays the same. 0 is 15 on a GPU. On a CPU it is 2, or 4 while the view changes fast.",
        limits=(0.0, 1000.0),
    )
    device: str = _setting("auto", "`cpu`, `cuda` or `cuda:N`; `auto` takes a GPU if there is one.")
    int8: bool = _setting(
        True, "On a CPU with AVX2 or Arm's dot products, the networks multiply in 8-bit integers."
    )
    cuda_graphs: bool = _setting(True, "On a GPU, a frame's kernels are launched as one graph.")
    onnx: str = _setting(
        "",
        "A folder from `vmde export`, to run instead of PyTorch's networks, in ONNX Runtime. "
        "It is for a GPU with TensorRT; on a CPU the default is faster.",
    )
    threads: int = _setting(
        1,
        "CPU threads for PyTorch, of little use with `int8`. `vmde train` takes 2.",
        limits=(1, 256),
    )
    pipelined: bool = _setting(
        True, "A frame is tracked on one core while the one before it gets its depth on another."
    )
    use_parallax: bool = _setting(True, "False runs the single-image network alone.")
    tolerance: float = _setting(
        0.1,
        "Relative depth error that still counts as right.",
        limits=(0.01, 0.9),
        live=True,
    )
    confidence: float = _setting(
        0.9,
        "The mask keeps pixels that are within `tolerance` with at least this probability.",
        limits=(0.01, 0.993),
        live=True,
    )
    min_range: float = _setting(
        0.1, "Nearer pixels leave the mask, in metres.", limits=(0.0, 1000.0), live=True
    )
    max_range: float = _setting(
        80.0, "Farther pixels leave the mask, in metres.", limits=(0.0, 1000.0), live=True
    )
    min_obstacle_height: float = _setting(
        0.05,
        "Lower things are driven over, in metres. A drop deeper than this is an obstacle too.",
        limits=(0.01, 10.0),
    )
    max_obstacle_height: float = _setting(
        1.0, "Higher things are driven under, in metres above the floor.", limits=(0.02, 20.0)
    )
    obstacle_range: float = _setting(
        3.0, "How far the `obstacles` topics reach, in metres.", limits=(0.5, 100.0)
    )
    camera_height: float = _setting(
        0.0,
        "The lens above the floor, in metres, as you measured it; it is trusted over the wheels. "
        "At 0 it comes from `base_footprint` if TF has that frame, or is measured while driving.",
        limits=(0.0, 20.0),
    )
    points_stride: int = _setting(
        1, "The cloud takes every n-th row and column.", limits=(1, 64), live=True
    )
    max_rate: float = _setting(
        0.0, "Images are used at most this often, in hertz; 0 uses all.", limits=(0.0, 1000.0)
    )
    ignore_mask: str = _setting(
        "",
        "A PNG of the camera's shape, white where parts of the robot are in view. "
        "They get no depth, and are not tracked or trained on.",
    )
    working_pixels: int = _setting(
        320 * 240,
        "About how many pixels the outputs have. The aspect ratio is kept.",
        limits=(64 * 48, 1280 * 960),
    )
    image_transport: str = _setting(
        "raw",
        "`compressed` subscribes to `image/compressed`.",
        choices=("raw", "compressed"),
    )
    input_reliability: str = _setting(
        "auto",
        "QoS of the subscriptions; `auto` matches each publisher.",
        choices=("auto", "reliable", "best_effort"),
    )
    image_geometry: str = _setting(
        "auto",
        "`distorted` images are described by CameraInfo's K and D, `rectified` ones by its P. "
        "`auto` takes a topic with the word `rect` or `rectified` in its name as rectified.",
        choices=("auto", "distorted", "rectified"),
    )
    image_cropped: bool = _setting(
        False,
        "The picture is a corner of the sensor's, and CameraInfo is right though it states no "
        "ROI. Otherwise a principal point far toward a corner is taken for another mode's.",
    )
    camera_mount: tuple[float, ...] = _setting(
        (),
        "The optical frame in the odometry's child frame, `[x, y, z, qx, qy, qz, qw]`. "
        "Unset, it comes from TF.",
    )
    odom_frame: str = _setting(
        "", "Take poses from /tf, in this frame, instead of from the `odom` topic."
    )
    body_frame: str = _setting(
        "base_link", "The frame that a pose describes when its message does not name one."
    )
    time_offset: float | str = _setting(
        "auto",
        "Seconds to add to an image's stamp to get the odometry's time. "
        "`auto` estimates it while running, up to 1.1 s either way.",
    )
    use_odometry_covariance: bool = _setting(
        True, "The variance of forward speed that the odometry states widens sigma."
    )
    max_odometry_gap: float = _setting(
        0.6,
        "Poses are not interpolated across a longer gap, in seconds.",
        limits=(0.001, 10.0),
    )
    odometry_scale_error: float = _setting(
        0.01,
        "Standard deviation of the odometry's steady scale error. Unless a known camera "
        "height or a LiDAR bears witness to the scale, it is a floor on sigma / depth.",
        limits=(0.0, 1.0),
    )
    use_scan: bool = _setting(
        False,
        "A 2-D LiDAR on `scan` corrects the wheels' scale. The `scan` launch argument sets it.",
    )
    lens_correction: tuple[float, ...] = _setting(
        (),
        "Where learning the lens starts, as `vmde check --save` writes it: log of the focal scale, "
        "the principal point's shift x and y in focal lengths, radial term, readout in seconds.",
    )
    mount_correction: tuple[float, ...] = _setting(
        (), "Likewise for the mount: a rotation vector in the upright optical frame, in radians."
    )
    turn_gain: float = _setting(
        1.0, "Likewise for the odometry: the true turn over the stated one.", limits=(0.6, 1.4)
    )
    autostart: bool = _setting(True, "The node configures and activates itself.")

    def __post_init__(self) -> None:
        for name, rule in RULES.items():
            value = getattr(self, name)
            if rule.limits and not rule.limits[0] <= value <= rule.limits[1]:
                low, high = rule.limits
                raise VmdeError(f"{name} is {value}, but must be from {low} to {high}.")
            if rule.choices and value not in rule.choices:
                raise VmdeError(f"{name} is '{value}', but must be {' or '.join(rule.choices)}.")
        if self.min_range >= self.max_range:
            raise VmdeError("min_range must be less than max_range.")
        if self.min_obstacle_height >= self.max_obstacle_height:
            raise VmdeError("min_obstacle_height must be less than max_obstacle_height.")
        if not (self.time_offset == "auto" or abs(float(self.time_offset)) < 2**31):
            raise VmdeError("time_offset must be auto or a number of seconds.")
        for name, count in (("lens_correction", 5), ("mount_correction", 3)):
            values = getattr(self, name)
            if values and not (len(values) == count and all(abs(each) <= 0.5 for each in values)):
                raise VmdeError(f"{name} must be {count} numbers from -0.5 to 0.5.")
        mount = self.camera_mount
        if mount and not (
            len(mount) == 7
            and all(map(math.isfinite, mount))
            and abs(math.hypot(*mount[3:]) - 1) < 0.02
        ):
            raise VmdeError("camera_mount must be [x, y, z, qx, qy, qz, qw], a unit quaternion.")

    def updated(self, values: Mapping[str, Any]) -> "Settings":
        """A copy with some settings changed. A misspelt name or a wrong type is refused."""
        return replace(self, **{name: _typed(name, value) for name, value in values.items()})


RULES: dict[str, Rule] = {entry.name: entry.metadata["rule"] for entry in fields(Settings)}
_ROS_OWN = ("use_sim_time", "start_type_description_service", "qos_overrides")
_SHORTEST_MISSPELLING = 6  # letters; `mode`, which other nodes have, is no misspelt `model`
_TRUTHS = dict.fromkeys(("true", "yes", "on", "y", "1"), True)
_TRUTHS |= dict.fromkeys(("false", "no", "off", "n", "0"), False)


def parse_overrides(assignments: Iterable[str]) -> dict[str, Any]:
    """From `name:=value` pairs. Each value stays text until its setting says what it must be."""
    values = {}
    for assignment in assignments:
        name, separator, text = (part.strip() for part in assignment.partition(":="))
        if not separator:
            raise VmdeError(f"'{assignment}' is not of the form name:=value.")
        quoted = re.fullmatch(r"""(['"])(.*)\1""", text)
        values[name] = quoted[2] if quoted else text
    return values


def own_parameters(given: Mapping[str, Any], warn: Callable[[str], Any]) -> dict[str, Any]:
    """Those that are meant for vmde. A file with a /** section holds other nodes' too."""
    own = {}
    for name, value in given.items():
        if name in RULES or is_misspelt(name):
            own[name] = value
        elif not name.startswith(_ROS_OWN):
            alike = difflib.get_close_matches(name, RULES, n=1, cutoff=0.7)
            hint = f" Did you mean {alike[0]}?" if alike else ""
            warn(f"Ignoring '{name}', which is not one of vmde's parameters.{hint}")
    return own


def is_misspelt(name: str) -> bool:
    """One slip of the hand from a setting's name. Anything farther may be another node's."""
    typed = _letters(name)
    return any(
        typed == meant or (len(typed) >= _SHORTEST_MISSPELLING and _one_slip_apart(typed, meant))
        for meant in map(_letters, RULES)
    )


def _letters(name: str) -> str:
    return re.sub(r"[-_ ]", "", name.lower())


def _one_slip_apart(one: str, other: str) -> bool:
    """A letter changed, added or left out, or two swapped."""
    while one and one[:1] == other[:1]:
        one, other = one[1:], other[1:]
    return other in (one[1:], one[1::-1] + one[2:]) or other[1:] in (one, one[1:])


def _typed(name: str, value: Any) -> Any:
    if name not in RULES:
        nearest = difflib.get_close_matches(name.lower(), RULES, n=1)
        hint = f"Did you mean {nearest[0]}?" if nearest else f"There are: {', '.join(RULES)}."
        raise VmdeError(f"There is no setting '{name}'. {hint}")
    default = getattr(Settings, name)
    word = value.strip().lower() if isinstance(value, str) else None
    # ROS hands over `[]` as None, and YAML's null as text.
    if default in ("", ()) and (value is None or word in ("~", "null")):
        return default
    if word is not None and (RULES[name].choices or name == "device" or word == default == "auto"):
        return word
    read, wanted = _READERS[float if name == "time_offset" else type(default)]
    try:
        return read(value)
    except (KeyError, OverflowError, TypeError, ValueError):
        raise VmdeError(f"{name} is {value!r}, but must be {wanted}.") from None


def _truth(value: Any) -> bool:
    return _TRUTHS[str(value).strip().lower()]


def _number(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, str | Real):
        raise TypeError
    return float(value)


def _whole_number(value: Any) -> int:
    if not (number := _number(value)).is_integer():
        raise ValueError
    return int(number)


def _text(value: Any) -> str:
    return str.strip(os.fspath(value))


def _numbers(value: Any) -> tuple[float, ...]:
    if isinstance(value, str):
        value = value.strip("[]() ").replace(",", " ").split()
    return tuple(map(_number, value))


_READERS: dict[type, tuple[Callable[[Any], Any], str]] = {
    bool: (_truth, "true or false"),
    int: (_whole_number, "a whole number"),
    float: (_number, "a number with no unit, such as 0.5"),
    str: (_text, "text: put it in quotes"),
    tuple: (_numbers, "a list of numbers"),
}
