"""Every setting. The YAML file, the ROS parameters, `--set` and docs/settings.md all come from here."""

from dataclasses import dataclass, field
from typing import Literal

from mola_lo_py.errors import InputError
from mola_lo_py.input_config import InputConfig
from mola_lo_py.mapping_config import LocalizationConfig, MappingConfig
from mola_lo_py.node_config import MountsConfig, NodeConfig
from mola_lo_py.schema import Auto, Section, setting

Method = Literal["gicp", "vgicp", "ndt_blend"]
Regularization = Literal["none", "plane", "min_eig", "normalized_min_eig", "frobenius"]
Accumulation = Literal["additive", "multiplicative", "additive_weighted"]


@dataclass
class NdtBlendConfig(Section):
    distance_threshold: float | Auto = setting(
        "auto", "No pairing for a point farther than this from its plane, in metres. auto: follows the cell size."
    )
    temperature: float | Auto = setting(
        "auto", "How softly planes blend, in metres; 0 is point-to-plane. auto: 0 in register; the odometry chooses."
    )
    search_radius: float | Auto = setting(
        "auto", "Planes whose centroid is this near blend, in metres; never under the cell size. auto: the threshold."
    )
    smooth_cutoff: bool = setting(True, "Whether a plane's weight fades to zero towards the search radius.")
    min_weight_sum: float = setting(0.0, "No pairing if the planes' weights sum to less.")
    run_up_to_iteration: int = setting(0, "Blend up to this iteration, then go on point-to-plane. 0: always blend.")


@dataclass
class PairConfig(Section):
    """`register` alone reads these. The odometry sizes everything by the scene."""

    downsampling: float | Auto = setting(
        "auto", "register: keep one point per voxel of this size, in metres. auto: 0.25, less in a small scene. 0: all."
    )
    neighbors: int = setting(20, "register: points in a point's covariance, itself included.", least=3, most=1000)
    voxel_size: float = setting(1.0, "register: the cell size of VGICP and NDT-blend, in metres.", least=1e-3)
    max_distance: float = setting(1.0, "register: GICP pairs no points farther apart, in metres.", least=1e-3)


@dataclass
class RegistrationConfig(Section):
    method: Method = setting("ndt_blend", "How the odometry pairs a scan with its map: gicp, vgicp or ndt_blend.")
    regularization: Regularization = setting(
        "plane", "GICP and VGICP point covariances: none, plane, min_eig, normalized_min_eig or frobenius."
    )
    accumulation: Accumulation = setting(
        "additive", "VGICP voxels: additive, multiplicative, or additive_weighted (by intensity in the odometry)."
    )
    max_iterations: int = setting(30, "The solver stops here if it has not converged.", least=1, most=1000)
    ndt_blend: NdtBlendConfig = field(default_factory=NdtBlendConfig)
    pair: PairConfig = field(default_factory=PairConfig)


@dataclass
class ImuConfig(Section):
    acceleration_unit: Literal["auto", "m/s^2", "g"] = setting("auto", "m/s^2 or g. auto: told by the readings' size.")
    angular_velocity_unit: Literal["auto", "rad/s", "deg/s"] = setting(
        "auto", "rad/s or deg/s. auto: whichever agrees with the lidar's rotation."
    )
    time_offset: float = setting(0.0, "Seconds added to IMU stamps to reach the lidar's clock.", least=-4e9, most=4e9)


@dataclass
class UncertaintyConfig(Section):
    model: str = setting("learned", "learned: the shipped model. analytic: none. Or the path of a model file.")


@dataclass
class OdometryAttitudeConfig(Section):
    enabled: bool = setting(False, "Take the up axis from an external odometry's attitude, not the accelerometer.")
    topic: str = setting("auto", "Its nav_msgs/Odometry topic. auto: the only one in a bag; `attitude` on the node.")
    sigma_deg: float = setting(1.0, "The standard deviation of that up axis.", least=1e-3, most=180)
    max_age_seconds: float = setting(0.5, "An older attitude is not used. 0: no limit.")


@dataclass
class MapGravityConfig(Section):
    enabled: bool = setting(True, "Take the vertical from the filter's gravity, which acceleration does not fool.")


@dataclass
class GravityCorrectionConfig(Section):
    enabled: bool = setting(True, "Level odom and hold roll and pitch. Off, the IMU still predicts and deskews.")
    use_rank2_prior: bool = setting(True, "Constrain tilt alone. False: a diagonal 6x6 pose prior, for comparison.")
    adaptive_sigma: bool = setting(True, "Widen sigma by the dispersion of the accelerometer's recent directions.")
    sigma_deg: float = setting(2.0, "The standard deviation of the accelerometer's up axis.", least=1e-3, most=180)
    averaging_samples: int = setting(20, "The newest samples averaged into the up axis.", least=1, most=10_000)
    max_age_seconds: float = setting(2.0, "Older accelerometer samples do not count. 0: no limit.")
    map_origin_max_dispersion_deg: float = setting(
        1.0, "Capturing the vertical from the accelerometer waits while dispersion exceeds this. 0: no gate."
    )
    map_origin_capture_timeout: float = setting(3.0, "Seconds that the capture may wait. 0: for ever.")
    odometry_attitude: OdometryAttitudeConfig = field(default_factory=OdometryAttitudeConfig)
    map_gravity: MapGravityConfig = field(default_factory=MapGravityConfig)


@dataclass
class Config(Section):
    """All settings, at their defaults. Assign to attributes, or call `update` with dotted keys."""

    base_frame: str = setting("base_link", "The frame whose pose is estimated.")
    odom_frame: str = setting("odom", "The name of the fixed frame that the node publishes in.")
    publish_tf: bool = setting(True, "Whether the node broadcasts odom_frame -> base_frame.")
    lidar_topic: str = setting("auto", "The cloud topic. auto: a bag's evident one; live, `points` or the only one.")
    imu_topic: str = setting("auto", "The IMU topic. auto: a bag's evident one; live, `imu` or the only one.")
    use_imu: bool = setting(True, "Whether IMU data is used when there is any.")
    threads: int | Auto = setting("auto", "Threads for registration. auto: two, or one on a single core.", least=1)
    min_range: float = setting(0.3, "Points nearer to the lidar are dropped, in metres.", least=1e-3)
    max_range: float = setting(300.0, "Points farther from the lidar are dropped, in metres.", least=0.1, most=1e4)
    planar: bool = setting(False, "For floor robots: report x, y and yaw only, with height, roll and pitch at zero.")
    map: str = setting("", "A PCD or PLY cloud to localise in. Empty: odometry alone.")
    map_frame: str = setting("map", "The name of that cloud's frame.")
    input: InputConfig = field(default_factory=InputConfig)
    mounts: MountsConfig = field(default_factory=MountsConfig)
    node: NodeConfig = field(default_factory=NodeConfig)
    mapping: MappingConfig = field(default_factory=MappingConfig)
    localization: LocalizationConfig = field(default_factory=LocalizationConfig)
    registration: RegistrationConfig = field(default_factory=RegistrationConfig)
    uncertainty: UncertaintyConfig = field(default_factory=UncertaintyConfig)
    imu: ImuConfig = field(default_factory=ImuConfig)
    imu_gravity_correction: GravityCorrectionConfig = field(default_factory=GravityCorrectionConfig)

    def check(self) -> None:
        """Refuse settings that contradict each other."""
        if self.min_range >= self.max_range:
            raise InputError(f"min_range ({self.min_range:g}) must be less than max_range ({self.max_range:g})")
        gravity = self.imu_gravity_correction
        if gravity.odometry_attitude.enabled and not gravity.use_rank2_prior:
            raise InputError("imu_gravity_correction.odometry_attitude needs use_rank2_prior: true")
