"""Messages on their way to the pipeline, which cannot be built until the lidar's mount is known."""

import logging
from collections import Counter, deque
from collections.abc import Callable
from functools import partial
from typing import Any

from mola_lo_py.config import Config
from mola_lo_py.errors import InputError
from mola_lo_py.estimate import Estimate
from mola_lo_py.notices import Notices
from mola_lo_py.ros.frames import Frames
from mola_lo_py.ros.inbox import Received
from mola_lo_py.sensors import livox
from mola_lo_py.sensors.mounts import Mounts, frame_name
from mola_lo_py.sensors.ordering import MOST_SAMPLES, WAIT_NS
from mola_lo_py.sensors.pipeline import Pipeline, Tally
from mola_lo_py.sensors.timing import header_stamp_ns

# All that a 20 Hz lidar sends while TF is awaited in vain. In a longer wait the oldest go.
MOST_HELD_CLOUDS = 70


class Intake:
    """Holds messages until `poll` finds the mounts, and passes them straight on from then."""

    def __init__(self, config: Config, frames: Frames, on_estimate: Callable[[Pipeline, str, Estimate], None]) -> None:
        """`on_estimate` is called for each scan, with the name of the frame whose pose it is."""
        self._config, self._frames, self._on_estimate = config, frames, on_estimate
        self._losses: Counter[str] = Counter()
        self._notices = Notices(logging.getLogger(__name__))
        self._clouds: deque[Received] = deque(maxlen=MOST_HELD_CLOUDS)
        self._samples: deque[Received] = deque(maxlen=MOST_SAMPLES)
        self._lidar_frame = ""
        self._imu_frame: str | None = None
        self._imu_mounted = False
        self.mounts: Mounts | None = None
        self.pipeline: Pipeline | None = None

    @property
    def awaits_samples(self) -> bool:
        return self.pipeline is not None and self.pipeline.is_waiting

    def losses(self) -> Counter[str]:
        """Messages that gave no estimate, by their names in the diagnostics."""
        tally = self.pipeline.tally if self.pipeline else Tally()
        return self._losses + Counter(
            malformed_messages=tally.malformed_clouds + tally.malformed_imu_samples,
            misstamped_scans=tally.dropped_scans,
            scan_gaps=tally.scan_gaps,
        )

    def add(self, received: Received) -> None:
        try:
            received = received._replace(message=_opened(received.message))
        except InputError as error:
            self._losses["malformed_messages"] += 1
            self._notices.warning("Skipping malformed messages: %s.", error)
            return
        if self.pipeline is None:
            self._hold(received)
        else:
            self._pass_on(self.pipeline, received)

    def poll(self) -> None:
        """Call every so often. Once the mounts are known, this passes on the held messages."""
        if self.pipeline is not None:
            self._mount_imu()
            return
        if not self._clouds or self._imu_may_come():
            return
        self._lidar_frame = self._frame_of(self._clouds[-1].message)
        self.mounts = self._frames.mounts(self._lidar_frame, self._imu_frame)
        if self.mounts is None:
            return
        self.pipeline = Pipeline(self._config, self.mounts.T_base_lidar)
        self.pipeline.observers.append(partial(self._on_estimate, self.pipeline, self.mounts.pose_frame))
        self._mount_imu()
        held = sorted([*self._samples, *self._clouds], key=lambda received: received.wall_ns)
        self._samples.clear()
        self._clouds.clear()
        for received in held:
            self._pass_on(self.pipeline, received)

    def _hold(self, received: Received) -> None:
        if received.kind == "imu":
            self._imu_frame = self._frame_of(received.message)
        if received.kind != "cloud":
            self._samples.append(received)
        elif received.message.width * received.message.height:  # An empty one is nothing to start from.
            self._losses["dropped_scans"] += len(self._clouds) == MOST_HELD_CLOUDS
            self._clouds.append(received)

    def _pass_on(self, pipeline: Pipeline, received: Received) -> None:
        message = received.message
        if received.kind == "attitude":
            pipeline.add_attitude(message)
            return
        frame = self._frame_of(message)
        if received.kind == "imu" and not self._imu_mounted and frame != self._imu_frame:
            self._imu_frame = frame
            self._mount_imu()
        if frame != (expected := self._lidar_frame if received.kind == "cloud" else self._imu_frame):
            self._losses["foreign_frame_messages"] += 1
            self._notices.warning("Skipping messages in frame %r on the topic of %r.", frame, expected)
        elif received.kind == "cloud":
            pipeline.add_cloud(message, received.wall_ns)
        elif self._imu_mounted:
            pipeline.add_imu(message)

    def _mount_imu(self) -> None:
        if self.pipeline and self.mounts and self._imu_frame and not self._imu_mounted:
            T_base_imu = self._frames.imu_mount(self.mounts, self._lidar_frame, self._imu_frame)
            if T_base_imu is not None:
                self.pipeline.odometry.mount_imu(T_base_imu)
                self._imu_mounted = True

    def _imu_may_come(self) -> bool:
        """The pipeline would wait this long for a first sample too, so this costs no time."""
        waited_ns = abs(header_stamp_ns(self._clouds[-1].message) - header_stamp_ns(self._clouds[0].message))
        gave_up = waited_ns >= WAIT_NS or len(self._clouds) == MOST_HELD_CLOUDS
        return self._config.use_imu and self._imu_frame is None and not gave_up

    def _frame_of(self, message: Any) -> str:
        if not message.header.frame_id:
            self._notices.warning("Messages without a frame_id are taken to be in %r.", self._config.base_frame)
        return frame_name(message.header.frame_id or self._config.base_frame)


def _opened(message: Any) -> Any:
    """Only Livox's messages come as bytes."""
    message = livox.from_bytes(message) if isinstance(message, bytes) else message
    if not (message.header.frame_id or header_stamp_ns(message)):
        raise InputError("the header has neither a stamp nor a frame")
    return message
