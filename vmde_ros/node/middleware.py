"""Room for large messages in Fast DDS. Other middlewares ignore it."""

import os
from pathlib import Path

PROFILE = Path(__file__).with_name("fastdds.xml")
_PREFIXES = ("FASTDDS", "FASTRTPS")  # the name since Kilted, and the one before


def allow_large_messages() -> None:
    """Before the process's first node. A user's own profile or choice of transports wins."""
    chosen = (
        *(f"{each}_DEFAULT_PROFILES_FILE" for each in _PREFIXES),
        "FASTDDS_BUILTIN_TRANSPORTS",
    )
    if any(os.environ.get(name) for name in chosen):
        return
    if any(Path(f"DEFAULT_{each}_PROFILES.xml").exists() for each in _PREFIXES):
        return
    old = os.environ.get("ROS_DISTRO") in ("humble", "iron", "jazzy")
    os.environ[f"{_PREFIXES[old]}_DEFAULT_PROFILES_FILE"] = str(PROFILE)
