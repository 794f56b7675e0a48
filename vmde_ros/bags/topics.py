"""Which of a bag's topics are the camera, the odometry and the true depth."""

import re
from dataclasses import dataclass

from vmde_ros.bags.reader import Bag
from vmde_ros.errors import VmdeError
from vmde_ros.messages.assembler import Input
from vmde_ros.messages.depth_images import DEPTH_ENCODINGS, encoding_of
from vmde_ros.messages.images import VIDEO_ADVICE
from vmde_ros.messages.locator import POSE_TYPES

_IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
_VIDEO_TYPES = (
    "ffmpeg_image_transport_msgs/msg/FFMPEGPacket",
    "foxglove_msgs/msg/CompressedVideo",
    "h264_msgs/msg/Packet",
    "theora_image_transport/msg/Packet",
)
_INFRARED_WORDS = {"ir", "infra", "infrared", "nir", "thermal", "amplitude", "intensity"}
_DEPTH_WORDS = {"depth", "truth", "range", "distance", "disparity"}
_NEEDED_TYPES = {
    "image": "Image or CompressedImage",
    "camera-info": "CameraInfo",
    "odom": "Odometry, PoseStamped or PoseWithCovarianceStamped",
    "scan": "LaserScan",
    "truth": "a depth Image or CompressedImage, PointCloud2 or LaserScan",
}


@dataclass(frozen=True)
class TopicChoice:
    """Topics that the user named. The rest are found."""

    image: str | None = None
    camera_info: str | None = None
    odom: str | None = None
    truth: str | None = None
    scan: str | None = None


def find_inputs(
    bag: Bag, choice: TopicChoice, poses_from_tf: bool = False, use_scan: bool = False
) -> dict[Input, str]:
    pictures = _of_type(bag, *_IMAGE_TYPES) if choice.image else _pictures(bag)
    for video in _of_type(bag, *_VIDEO_TYPES):
        if not pictures or _is_named(video, choice.image or ""):
            raise VmdeError(f"{video} carries video, such as H.264. {VIDEO_ADVICE}")
    image = _choose(bag, "image", choice.image, pictures)
    infos = _of_type(bag, "sensor_msgs/msg/CameraInfo")
    beside = image.removesuffix("/compressed").rpartition("/")[0] + "/camera_info"
    named_info = choice.camera_info or (beside if beside in infos else None)
    topics = {Input.IMAGE: image, Input.CAMERA_INFO: _choose(bag, "camera-info", named_info, infos)}
    if not poses_from_tf:
        # Goals and initial poses have these types too, so they are only the second choice.
        poses = _of_type(bag, *POSE_TYPES)
        likely = poses if choice.odom else _of_type(bag, POSE_TYPES[0]) or poses
        if not likely and "/tf" in bag.types:
            raise VmdeError(f"{bag.path} has no odom topic. To use /tf, pass -p odom_frame:=odom.")
        topics[Input.ODOMETRY] = _choose(bag, "odom", choice.odom, likely)
    if use_scan:
        scans = _of_type(bag, "sensor_msgs/msg/LaserScan")
        topics[Input.SCAN] = _choose(bag, "scan", choice.scan, scans)
    for kind in (Input.STATIC_TRANSFORMS, Input.TRANSFORMS):
        # A namespaced robot may have remapped it.
        found = [topic for topic in bag.types if topic.endswith(kind.value)]
        if len(found) == 1 or kind.value in found:
            topics[kind] = min(found, key=len)
    return topics


def find_truth(bag: Bag, choice: TopicChoice) -> str | None:
    if choice.truth == "none":
        return None
    images, clouds = _of_type(bag, *_IMAGE_TYPES), _of_type(bag, "sensor_msgs/msg/PointCloud2")
    if choice.truth:
        scans = _of_type(bag, "sensor_msgs/msg/LaserScan")
        return _choose(bag, "truth", choice.truth, images + clouds + scans)
    pictures = _pictures(bag)
    depths = [t for t in images if t not in pictures and not _is_named(t, choice.image or "")]
    return _choose(bag, "truth", None, depths + clouds) if depths or clouds else None


def _of_type(bag: Bag, *types: str) -> list[str]:
    # A bag recorded beside the node holds its outputs too.
    return sorted(
        topic for topic, kind in bag.types.items() if kind in types and "/vmde/" not in topic
    )


def _pictures(bag: Bag) -> list[str]:
    """The image topics that do not hold depth. Both may have 16 bits, and then the name decides."""
    pictures: list[str] = []
    unclear: list[str] = []
    for topic in _of_type(bag, *_IMAGE_TYPES):
        message, words = bag.first(topic), set(re.split(r"[^a-z]+", topic.lower()))
        encoding = encoding_of(message)
        if "compressedDepth" in getattr(message, "format", "") or encoding in ("32FC1", "64FC1"):
            continue
        if encoding not in DEPTH_ENCODINGS or words & _INFRARED_WORDS:
            pictures.append(topic)
        elif not words & _DEPTH_WORDS:
            (pictures if encoding == "mono16" else unclear).append(topic)
    return pictures or unclear


def _is_named(topic: str, name: str) -> bool:
    return topic.strip("/") in (name.strip("/"), f"{name.strip('/')}/compressed")


def _choose(bag: Bag, role: str, named: str | None, candidates: list[str]) -> str:
    listing = "".join(f"\n  --{role} {topic}" for topic in candidates)
    if named:
        for topic in candidates:
            if _is_named(topic, named):
                return topic
        for topic, kind in bag.types.items():
            if _is_named(topic, named) and topic in _of_type(bag, kind):
                raise VmdeError(f"{topic} is {kind}, but --{role} takes {_NEEDED_TYPES[role]}.")
        raise VmdeError(f"{bag.path} has no {role} topic {named}.{listing and ' It has:'}{listing}")
    if not candidates:
        held = "".join(f"\n  {topic} ({kind})" for topic, kind in sorted(bag.types.items()))
        raise VmdeError(f"{bag.path} has no {role} topic. It holds:{held}")
    if len(candidates) > 1:
        raise VmdeError(f"{bag.path} has several {role} topics. Choose one:{listing}")
    return candidates[0]
