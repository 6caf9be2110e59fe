"""Messages on their way to the pipeline, which cannot be built until the sensors' mounts are known."""

from collections import deque
from collections.abc import Callable

from sensor_msgs.msg import Imu, PointCloud2

from mola_lo_py.config import Config
from mola_lo_py.estimate import Estimate
from mola_lo_py.sensors.mounts import Mounts, frame_name
from mola_lo_py.sensors.notices import Notices
from mola_lo_py.sensors.ordering import MOST_SAMPLES, WAIT_NS
from mola_lo_py.sensors.pipeline import Pipeline
from mola_lo_py.sensors.timing import header_stamp_ns

# All that a 20 Hz lidar sends while TF is awaited in vain. In a longer wait the oldest go.
MOST_HELD_CLOUDS = 70

FindMounts = Callable[[str, str | None], Mounts | None]


class Intake:
    """Holds messages until `try_to_start` succeeds, and passes them straight on from then."""

    def __init__(self, config: Config, find_mounts: FindMounts) -> None:
        self._config = config
        self._find_mounts = find_mounts
        self._notices = Notices()
        self._clouds: deque[PointCloud2] = deque(maxlen=MOST_HELD_CLOUDS)
        self._samples: deque[Imu] = deque(maxlen=MOST_SAMPLES)
        self._pipeline: Pipeline | None = None
        self._lidar_frame = ""
        self._imu_frame: str | None = None
        self.pose_frame = ""
        """The frame whose pose the estimates give."""

    def add_cloud(self, message: PointCloud2) -> list[Estimate]:
        if message.width * message.height == 0 and (self._pipeline is None or not message.header.frame_id):
            return []  # Nothing to start from; or a message never filled in, whose zero stamp would mean a reset.
        if self._pipeline is None:
            self._clouds.append(message)
            return []
        if (frame := self._frame_of(message)) != self._lidar_frame:
            self._notices.warning("Skipping clouds in frame %r: the lidar's is %r.", frame, self._lidar_frame)
            return []
        return self._pipeline.add_cloud(message)

    def add_imu(self, message: Imu) -> list[Estimate]:
        if self._pipeline is None:
            self._samples.append(message)
            return []
        if (frame := self._frame_of(message)) != self._imu_frame:
            self._notices.warning("Skipping IMU samples in frame %r, whose mount was not known at the start.", frame)
            return []
        return self._pipeline.add_imu(message)

    def try_to_start(self) -> list[Estimate]:
        """Call every so often. Once the mounts are known, this returns the estimates of the held messages."""
        if not self._clouds or self._imu_may_come():
            return []
        self._lidar_frame = self._frame_of(self._clouds[-1])
        self._imu_frame = self._frame_of(self._samples[-1]) if self._samples else None
        mounts = self._find_mounts(self._lidar_frame, self._imu_frame)
        if mounts is None:
            return []
        if mounts.T_base_imu is None:
            self._imu_frame = mounts.pose_frame  # That is where the odometry takes an IMU without a mount to be.
        self.pose_frame = mounts.pose_frame
        self._pipeline = Pipeline(self._config, mounts.T_base_lidar, mounts.T_base_imu)

        estimates: list[Estimate] = []
        while self._samples:
            estimates += self.add_imu(self._samples.popleft())
        while self._clouds:
            estimates += self.add_cloud(self._clouds.popleft())
        return estimates

    def _imu_may_come(self) -> bool:
        """The pipeline would wait this long for a first sample too, so this costs no time."""
        waited_ns = abs(header_stamp_ns(self._clouds[-1]) - header_stamp_ns(self._clouds[0]))
        gave_up = waited_ns >= WAIT_NS or len(self._clouds) == MOST_HELD_CLOUDS
        return self._config.use_imu and not self._samples and not gave_up

    def _frame_of(self, message: PointCloud2 | Imu) -> str:
        if not message.header.frame_id:
            self._notices.warning("Messages without a frame_id are taken to be in %r.", self._config.base_frame)
        return frame_name(message.header.frame_id or self._config.base_frame)
