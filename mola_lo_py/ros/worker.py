"""The thread that estimates and publishes, so that reception never waits for it."""

import logging
import threading
import time
from collections import Counter, deque

from mola_lo_py.config import Config
from mola_lo_py.estimate import Estimate
from mola_lo_py.ros.frames import Frames
from mola_lo_py.ros.inbox import Inbox
from mola_lo_py.ros.intake import Intake
from mola_lo_py.ros.localization import Localization
from mola_lo_py.ros.map_saver import MapSaver
from mola_lo_py.ros.outputs import Outputs
from mola_lo_py.sensors.pipeline import Pipeline

log = logging.getLogger(__name__)

_POLL_S = 0.1
_MOST_BEHIND = 20  # With more messages waiting, a prediction is stale before it is sent.


class Worker:
    """Its public attributes are for the diagnostics, which only read them."""

    def __init__(
        self,
        config: Config,
        inbox: Inbox,
        frames: Frames,
        outputs: Outputs,
        localization: Localization | None,
        saver: MapSaver | None,
    ) -> None:
        self._config, self._inbox, self._frames, self._outputs = config, inbox, frames, outputs
        self.localization, self._saver = localization, saver
        self.losses: Counter[str] = Counter()
        self._earlier_losses = self.losses
        self.published = 0
        self.latencies_s: deque[float] = deque(maxlen=100)
        """From receiving a cloud to having published its odometry."""
        self.latest: Estimate | None = None
        self.gravity_sigma_deg: float | None = None
        self.imu_disagrees = False
        self._intake = Intake(config, frames, self._on_estimate)

    def run(self, stop: threading.Event) -> None:
        predicts = self._config.node.imu_rate_output
        while not stop.is_set():
            received = self._inbox.take(predicts or self._intake.awaits_samples, _POLL_S)
            if received and received.kind == "reset":
                self._reset()
            elif received:
                self._intake.add(received)
            if received is None or received.kind == "cloud" or not (self._intake.pipeline or self._inbox):
                self._intake.poll()
                self.losses = self._earlier_losses + self._intake.losses()
            elif predicts and received.kind == "imu" and len(self._inbox) <= _MOST_BEHIND:
                self._predict()

    def _on_estimate(self, pipeline: Pipeline, pose_frame: str, estimate: Estimate) -> None:
        """Odometry goes out first, so that maps and views add nothing to its latency."""
        odometry, received_ns = pipeline.odometry, pipeline.received_ns[-1]
        if is_published := self._outputs.publish(estimate, pose_frame, received_ns):
            self.published += 1
            self.latencies_s.append((time.time_ns() - received_ns) * 1e-9)
        fix = self.localization.update(odometry, estimate) if self.localization else None
        if self.localization and fix and is_published:
            self.localization.publish(self._outputs.stamp_ns(estimate), fix)
        if self._saver:
            self._saver.add(odometry, fix)
        if is_published:
            self._outputs.publish_views(odometry, estimate)
        self.latest, found = estimate, odometry.diagnostics()
        self.gravity_sigma_deg, self.imu_disagrees = found["gravity"]["sigma_deg"], found["imu"]["disagrees_with_lidar"]

    def _predict(self) -> None:
        pipeline, mounts = self._intake.pipeline, self._intake.mounts
        is_settled = self.latest is not None and self.latest.status != "initializing"
        if pipeline and mounts and is_settled and (estimate := pipeline.predicted()):
            self._outputs.publish_if_newest(estimate, mounts.pose_frame)

    def _reset(self) -> None:
        self._frames.reset()
        self._outputs.reset()
        self._earlier_losses = self._earlier_losses + self._intake.losses()
        self._intake = Intake(self._config, self._frames, self._on_estimate)
        self.latest = None
        log.info("Reset: the next scan is the origin of a new odom.")
