"""Which of a bag's topics are the camera, the odometry and the true depth."""

from dataclasses import dataclass

from vmde_ros.bags.reader import Bag
from vmde_ros.errors import VmdeError
from vmde_ros.messages.assembler import Input
from vmde_ros.messages.locator import POSE_TYPES

_IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")


@dataclass(frozen=True)
class TopicChoice:
    """Topics that the user named. The rest are found."""

    image: str | None = None
    camera_info: str | None = None
    odom: str | None = None
    truth: str | None = None


def find_inputs(bag: Bag, choice: TopicChoice, poses_from_tf: bool = False) -> dict[Input, str]:
    images = _of_type(bag, *_IMAGE_TYPES)
    pictures = images if choice.image else [t for t in images if not _holds_depth(bag, t)]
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
    for kind in (Input.STATIC_TRANSFORMS, Input.TRANSFORMS):
        # A namespaced robot may have remapped it.
        found = [topic for topic in bag.types if topic.endswith(kind.value)]
        if len(found) == 1 or kind.value in found:
            topics[kind] = min(found, key=len)
    return topics


def find_truth(bag: Bag, choice: TopicChoice) -> str | None:
    depth_images = [topic for topic in _of_type(bag, *_IMAGE_TYPES) if _holds_depth(bag, topic)]
    clouds = _of_type(bag, "sensor_msgs/msg/PointCloud2")
    if choice.truth == "none" or not (choice.truth or depth_images or clouds):
        return None
    return _choose(bag, "truth", choice.truth, depth_images + clouds)


def _of_type(bag: Bag, *types: str) -> list[str]:
    # A bag recorded beside the node holds its outputs too.
    return sorted(
        topic for topic, kind in bag.types.items() if kind in types and "/vmde/" not in topic
    )


def _holds_depth(bag: Bag, topic: str) -> bool:
    message = bag.first(topic)
    encoding = message.format if hasattr(message, "format") else message.encoding
    return encoding.startswith(("16UC1", "32FC1"))


def _choose(bag: Bag, role: str, named: str | None, candidates: list[str]) -> str:
    listing = "".join(f"\n  --{role} {topic}" for topic in candidates)
    if named:
        for topic in candidates:
            if topic.strip("/") in (named.strip("/"), f"{named.strip('/')}/compressed"):
                return topic
        raise VmdeError(f"{bag.path} has no {role} topic {named}.{listing and ' It has:'}{listing}")
    if not candidates:
        held = "".join(f"\n  {topic} ({kind})" for topic, kind in sorted(bag.types.items()))
        raise VmdeError(f"{bag.path} has no {role} topic. It holds:{held}")
    if len(candidates) > 1:
        raise VmdeError(f"{bag.path} has several {role} topics. Choose one:{listing}")
    return candidates[0]
