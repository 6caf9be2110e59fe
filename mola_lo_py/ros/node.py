"""The node: one thread receives messages, another turns them into odometry."""

import gc
import importlib.util
import itertools
import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from rclpy.executors import Executor, SingleThreadedExecutor
from rclpy.node import Node
from std_srvs.srv import Trigger

from mola_lo_py import mapping
from mola_lo_py.files.settings import NODE_NAME
from mola_lo_py.ros.diagnostics import Diagnostics
from mola_lo_py.ros.frames import Frames
from mola_lo_py.ros.inbox import Inbox, Kind
from mola_lo_py.ros.localization import Localization
from mola_lo_py.ros.logs import show_package_logs
from mola_lo_py.ros.map_saver import SERVICE, MapSaver, refuse_to_save
from mola_lo_py.ros.messages import CLOUD
from mola_lo_py.ros.outputs import Outputs
from mola_lo_py.ros.parameters import declare_config
from mola_lo_py.ros.subscription import Input
from mola_lo_py.ros.worker import Worker
from mola_lo_py.sensors.ordering import MOST_SAMPLES
from mola_lo_py.warmup import warm_up

log = logging.getLogger(__name__)

_CLOUD_DEPTH, _SAMPLE_DEPTH = 20, 1000
_TICK_S, _TICKS_PER_REPORT = 0.125, 8
_AWAITED: dict[Kind, tuple[int, str]] = {
    "cloud": (logging.WARNING, "Waiting for clouds: %s. lidar_topic names the topic to read."),
    "imu": (logging.INFO, "No IMU data, so the lidar is used alone: %s. imu_topic names the topic to read."),
    "attitude": (logging.WARNING, "Waiting for the odometry that odometry_attitude.topic names: %s."),
}


class LidarOdometryNode(Node):
    """Making one checks its parameters and compiles its kernels, which may take a while."""

    def __init__(self) -> None:
        super().__init__(NODE_NAME, automatically_declare_parameters_from_overrides=True)
        show_package_logs(self)
        self._config = config = declare_config(self)
        frames = Frames(self, config)
        self._saver = MapSaver(self, config) if config.mapping.file else None
        self._localization = Localization(self, config, frames) if config.map else None
        warm_up(config)
        if config.map or config.mapping.file:
            mapping.warm_up(config)
        self._inbox = Inbox({"cloud": config.node.queued_scans, "imu": MOST_SAMPLES, "attitude": MOST_SAMPLES})
        self._outputs = Outputs(self, config, frames)
        self._worker = Worker(config, self._inbox, frames, self._outputs, self._localization, self._saver)
        self._diagnostics = Diagnostics(self, self._inbox, self._worker, frames, self._outputs.shift)
        self.create_service(Trigger, "~/reset", self._on_reset)
        if self._saver is None:
            self.create_service(Trigger, SERVICE, refuse_to_save)
        gc.collect()
        gc.freeze()  # A full collection of all that Numba has loaded would hold up a scan.
        self._inputs = self._subscribe()

    def spin(self, stop: threading.Event) -> None:
        """Work until `stop` is set. A fault in any thread ends all, and is raised here."""
        executor = cheapest_executor()
        executor.add_node(self)
        log.info("Ready: odometry goes to %s.", self._outputs.odometry.topic_name)
        with ThreadPoolExecutor(2) as pool:
            jobs = [pool.submit(self._worker.run, stop)]
            if self._saver:
                jobs.append(pool.submit(self._saver.serve, stop))
            try:
                # No ROS timer, since those stand still under use_sim_time while a bag is paused.
                for tick in itertools.count():
                    deadline = time.monotonic() + _TICK_S
                    while time.monotonic() < deadline:
                        # Always the same timeout, or the plain executor forgets what else was ready.
                        executor.spin_once(timeout_sec=_TICK_S / 4)
                    if stop.is_set() or any(job.done() for job in jobs):
                        break
                    self._follow_graph()
                    if tick % _TICKS_PER_REPORT == 1:
                        self._diagnostics.publish(self._inputs)
            finally:
                stop.set()
                executor.shutdown()
        if self._saver:
            self._saver.close()
        for job in jobs:
            job.result()

    def _subscribe(self) -> dict[Kind, Input]:
        config, attitude = self._config, self._config.imu_gravity_correction.odometry_attitude
        inputs: dict[Kind, Input] = {}

        def add(kind: Kind, message_type: str, setting: str, usual: str, depth: int) -> None:
            # An attitude is never searched for: the only odometry may be a filter's that is fed by this node.
            topic, may_search = (usual, kind != "attitude") if setting == "auto" else (setting, False)
            inputs[kind] = Input(self, message_type, topic, may_search, depth, partial(self._inbox.put, kind))

        add("cloud", CLOUD, config.lidar_topic, "points", max(_CLOUD_DEPTH, config.node.queued_scans))
        if config.use_imu:
            add("imu", "sensor_msgs/msg/Imu", config.imu_topic, "imu", _SAMPLE_DEPTH)
        if attitude.enabled:
            add("attitude", "nav_msgs/msg/Odometry", attitude.topic, "attitude", _SAMPLE_DEPTH)
        return inputs

    def _follow_graph(self) -> None:
        for kind, each in self._inputs.items():
            if each.follow_graph():
                self._inbox.reset()  # Another sensor, with another mount.
            each.say_if_awaited(*_AWAITED[kind])
        if self._localization:
            self._localization.show_map()

    def _on_reset(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._inbox.reset()
        response.success, response.message = True, "The next scan is the origin of a new odom."
        return response


def cheapest_executor() -> Executor:
    """The events executor, which Humble lacks, spends a third as much on a fast IMU."""
    if importlib.util.find_spec("rclpy.experimental") is None:
        return SingleThreadedExecutor()
    from rclpy.experimental import EventsExecutor

    return EventsExecutor()
