"""The settings about a robot's frames and topics, which the estimator never reads."""

from dataclasses import dataclass

from mola_lo_py.schema import Section, setting


@dataclass
class MountsConfig(Section):
    lidar_xyz_rpy_deg: str = setting(
        "auto", 'The lidar in base_frame, in metres and degrees, as text: "0.2 0 0.5 0 0 90". auto: from TF.'
    )
    imu_xyz_rpy_deg: str = setting("auto", "The IMU in the frame whose pose is estimated, likewise. auto: from TF.")


@dataclass
class NodeConfig(Section):
    invert_tf: bool = setting(False, "Broadcast base_frame -> odom_frame, as when base_frame has a parent already.")
    imu_rate_output: bool = setting(False, "Predict to every IMU sample, on ~/odom_imu_rate and on TF.")
    shift_uptime_stamps: bool = setting(
        True, "If the lidar counts time from its power-on while ROS is on the wall clock, stamp outputs on the latter."
    )
    queued_scans: int = setting(5, "Scans that may wait for a busy node. Then the oldest goes.", least=1, most=1000)
    path_poses: int = setting(1000, "The most poses in ~/path, which are at least 10 cm apart.", least=2, most=100_000)
