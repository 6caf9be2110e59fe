"""Every setting. The YAML file, the ROS parameters, `--set` and docs/settings.md all come from here."""

from dataclasses import dataclass, field
from typing import Literal

from mola_lo_py.schema import Auto, Section, setting

Method = Literal["gicp", "vgicp", "ndt_blend"]
Regularization = Literal["none", "plane", "min_eig", "normalized_min_eig", "frobenius"]
Accumulation = Literal["additive", "multiplicative", "additive_weighted"]


@dataclass
class RegistrationConfig(Section):
    method: Method = setting("ndt_blend", "How the odometry pairs a scan with its map: gicp, vgicp or ndt_blend.")


@dataclass
class Config(Section):
    """All settings, at their defaults. Assign to attributes, or call `update` with dotted keys."""

    base_frame: str = setting("base_link", "The frame whose pose is estimated.")
    odom_frame: str = setting("odom", "The name of the fixed frame that the node publishes in.")
    publish_tf: bool = setting(True, "Whether the node broadcasts odom_frame -> base_frame.")
    lidar_topic: str = setting("auto", "The cloud topic to read from a bag. auto: the only one there is.")
    imu_topic: str = setting("auto", "The IMU topic to read from a bag. auto: the only one there is.")
    use_imu: bool = setting(True, "Whether IMU data is used when there is any.")
    threads: int | Auto = setting("auto", "Threads for registration. auto: two, or one on a single core.", least=1)
    registration: RegistrationConfig = field(default_factory=RegistrationConfig)
