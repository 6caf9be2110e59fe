"""One run: its measurements, and the truth behind them."""

import heapq
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from mola_lo_py.errors import InputError
from mola_lo_py.geometry import Array
from mola_lo_py.simulation.imu import ImuErrors, ImuSample
from mola_lo_py.simulation.indoors import Corridor, Hallway, Pipe, Room, Warehouse
from mola_lo_py.simulation.lidar import Lidar, Scan
from mola_lo_py.simulation.motion import Motion, Progress, transform
from mola_lo_py.simulation.outdoors import Motorway, OpenGround, Street, Tunnel
from mola_lo_py.simulation.platforms import GRAVITY, platform
from mola_lo_py.simulation.raytrace import grid_lines, trace
from mola_lo_py.simulation.scenario import Scenario
from mola_lo_py.simulation.world import World

START_NS = 1_700_000_000 * 10**9
"""Every run begins at this calendar time, so that code which loses nanoseconds in a float shows it."""

_WORLDS: dict[str, Callable[[Scenario, float, float], World]] = {
    "street": Street,
    "motorway": Motorway,
    "open": OpenGround,
    "tunnel": Tunnel,
    "warehouse": Warehouse,
    "room": Room,
    "hallway": Hallway,
    "corridor": Corridor,
    "pipe": Pipe,
}
_DIFFERENCE_S = 5e-4
"""Half the span of central differences: short beside a footfall, long enough for round-off 100 km out."""
_IMU_BLOCK = 2048
_TRUTH_MARGIN_S = 2.0


class Simulation:
    """Measurements are made on demand, and depend only on the scenario and their own index.

    The world frame has z up. Methods of truth take one stamp or an array of them, and answer in kind.
    """

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self._lidar, self._imu_errors = Lidar(scenario), ImuErrors(scenario)
        self._progress = Progress(scenario, platform(scenario, World.headroom_m))
        self.length_m = float(self._progress.distance(scenario.duration_s))
        self.world = _WORLDS[scenario.world](scenario, self.length_m, self._progress.top_speed)

        carrier = platform(scenario, self.world.headroom_m)
        self.T_base_lidar = transform(scenario.lidar_xyz or carrier.lidar_xyz, scenario.lidar_rpy_deg)
        self.T_base_imu = transform(scenario.imu_xyz or carrier.imu_xyz, scenario.imu_rpy_deg)
        pivot = self.T_base_lidar[:3, 3]
        T_body_base = transform(pivot, scenario.rig_rpy_deg) @ transform(-pivot, (0, 0, 0))
        self._motion = Motion(self.world, carrier, self._progress, T_body_base)

        self.start_ns, self.end_ns = START_NS, START_NS + round(scenario.duration_s * 1e9)
        self.num_scans = (self.end_ns - self.start_ns) // self._lidar.period_ns

    def scan(self, index: int) -> Scan:
        if not 0 <= index < self.num_scans:
            raise IndexError(f"the run has {self.num_scans} scans, so none numbered {index}")
        lidar, rng = self._lidar, self.scenario.random("scan", index)
        start_s = index * lidar.period_ns / 1e9
        T_world_lidar = self._motion.T_world_base(start_s + lidar.firing_times) @ self.T_base_lidar

        path = T_world_lidar[:, :2, 3]
        x, y = map(grid_lines, path.min(axis=0) - lidar.max_range, path.max(axis=0) + lidar.max_range)
        ground = (x, y, self.world.ground_grid(x, y))
        shapes = self.world.shapes_near(float(self._progress.place(start_s)), lidar.max_range, start_s)

        directions, believed = lidar.aim(index)
        luck = rng.random(directions.shape[:2])
        hits = trace(shapes, ground, T_world_lidar, lidar.firing_times, directions, lidar.max_range, luck)
        return lidar.measure(self.start_ns + index * lidar.period_ns, hits, believed, rng)

    def scans(self) -> Iterator[Scan]:
        return map(self.scan, range(self.num_scans))

    def imu(self) -> Iterator[ImuSample]:
        """Samples from the run's start to the first one at or after its end."""
        period_ns = round(1e9 / self.scenario.imu_rate_hz)
        offsets_ns = range(0, self.end_ns - self.start_ns + period_ns, period_ns)
        for first in range(0, len(offsets_ns), _IMU_BLOCK):
            stamps_ns = self.start_ns + np.array(offsets_ns[first : first + _IMU_BLOCK])
            time_s = self._seconds(stamps_ns)
            _, angular_velocity, specific_force = self._derivatives(time_s, self.T_base_imu)
            errors = self._imu_errors.draw(time_s, self.scenario.random("imu noise", first))
            readings = specific_force + errors[:, :3], angular_velocity + errors[:, 3:]
            yield from map(ImuSample, stamps_ns.tolist(), *readings)

    def measurements(self) -> Iterator[ImuSample | Scan]:
        """Both streams in one. Each scan follows the first IMU sample that covers its end."""
        period_ns = round(1e9 / self.scenario.imu_rate_hz)

        def arrival_ns(measurement: ImuSample | Scan) -> int:
            return measurement.end_ns + period_ns - 1 if isinstance(measurement, Scan) else measurement.stamp_ns

        return heapq.merge(self.imu(), self.scans(), key=arrival_ns)

    def T_world_base(self, stamps_ns: ArrayLike) -> Array:
        """(..., 4, 4)."""
        return self._motion.T_world_base(self._seconds(stamps_ns)).reshape((*np.shape(stamps_ns), 4, 4))

    def twist(self, stamps_ns: ArrayLike) -> Array:
        """(..., 6) vx vy vz wx wy wz of the base, in its own axes."""
        velocity, angular_velocity, _ = self._derivatives(self._seconds(stamps_ns), np.eye(4))
        return np.hstack([velocity, angular_velocity]).reshape((*np.shape(stamps_ns), 6))

    def imu_bias(self, stamps_ns: ArrayLike) -> Array:
        """(..., 6) the accelerometer's bias, then the gyroscope's."""
        return self._imu_errors.bias(self._seconds(stamps_ns)).reshape((*np.shape(stamps_ns), 6))

    def _seconds(self, stamps_ns: ArrayLike) -> Array:
        time_s: Array = (np.asarray(stamps_ns, dtype=np.int64).ravel() - self.start_ns) / 1e9
        if np.any((time_s < -_TRUTH_MARGIN_S) | (time_s > self.scenario.duration_s + _TRUTH_MARGIN_S)):
            raise InputError(f"a stamp lies outside the simulated run, {self.start_ns} to {self.end_ns} ns")
        return time_s

    def _derivatives(self, time_s: Array, T_base_frame: Array) -> tuple[Array, Array, Array]:
        """Velocity, angular velocity and specific force of a frame fixed to the base, in that frame's axes."""
        h = _DIFFERENCE_S
        before, now, after = (self._motion.T_world_base(time_s + shift) @ T_base_frame for shift in (-h, 0, h))
        arriving, leaving = (now - before)[:, :3, 3] / h, (after - now)[:, :3, 3] / h
        in_world = np.array([(arriving + leaving) / 2, (leaving - arriving) / h + [0, 0, GRAVITY]])
        velocity, specific_force = np.einsum("nji,knj->kni", now[:, :3, :3], in_world)
        turn = Rotation.from_matrix(before[:, :3, :3].transpose(0, 2, 1) @ after[:, :3, :3])
        return velocity, turn.as_rotvec() / (2 * h), specific_force
