"""When the Fast DDS profile for large clouds is applied.

It is here and not in the package, because `ros2 launch` runs on the system's Python, which may have no Numba.
"""

import os
import shutil
from pathlib import Path

_PROFILE = Path(__file__).parents[1] / "config/fastdds.xml"
_VARIABLE, _OLD_VARIABLE = "FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE"
_WITH_FAST_DDS_2 = ("humble", "iron", "jazzy")  # They know only the old name, which later ones warn of.
_FILES = ("DEFAULT_FASTDDS_PROFILES.xml", "DEFAULT_FASTRTPS_PROFILES.xml")  # Read from the working directory.
_SHARED_MEMORY = Path("/dev/shm")
_LEAST_FREE_BYTES = 256 * 2**20  # A container gets 64 MB unless it asks.


def environment():
    """The variable that applies the profile, or none if the user has chosen transports, or memory is short."""
    variables = (_VARIABLE, _OLD_VARIABLE, "FASTDDS_BUILTIN_TRANSPORTS")
    chosen = any(map(os.environ.get, variables)) or any(map(os.path.exists, _FILES))
    confined = os.environ.get("ROS_LOCALHOST_ONLY") == "1"  # The profile's UDP transport would undo that.
    roomy = _SHARED_MEMORY.is_dir() and shutil.disk_usage(_SHARED_MEMORY).free >= _LEAST_FREE_BYTES
    variable = _OLD_VARIABLE if os.environ.get("ROS_DISTRO") in _WITH_FAST_DDS_2 else _VARIABLE
    return {variable: str(_PROFILE)} if roomy and not (chosen or confined) else {}
