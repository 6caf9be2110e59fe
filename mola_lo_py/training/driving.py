"""The odometry on a simulated run held in memory, beside its truth. Training, benchmarks and tests share this."""

import heapq
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mola_lo_py.config import Config
from mola_lo_py.estimate import Estimate
from mola_lo_py.files.metrics import quarter_drift
from mola_lo_py.geometry import Array
from mola_lo_py.odometry import LidarOdometry
from mola_lo_py.sensors.measurements import Attitude, ImuSample, Measurement, Scan
from mola_lo_py.simulation import Scenario, Simulation


@dataclass(frozen=True)
class Drive:
    odometry: LidarOdometry
    estimates: list[Estimate]
    """In the final frame."""
    truth: Array
    """(N, 4, 4) T_world_base at their stamps."""

    @property
    def poses(self) -> Array:
        return np.array([estimate.pose for estimate in self.estimates])

    @property
    def statuses(self) -> list[str]:
        return [estimate.status for estimate in self.estimates]

    def drift_percent(self, first: int = 0) -> float:
        """From this estimate on."""
        drift = quarter_drift(self.poses[first:], self.truth[first:])
        return drift.translation_percent if drift else np.nan

    def tilts_deg(self) -> Array:
        """(N,) how far odom is off level."""
        cosines = np.einsum("ni,ni->n", self.poses[:, 2, :3], self.truth[:, 2, :3])
        return np.asarray(np.degrees(np.arccos(cosines.clip(-1, 1))))


@dataclass(frozen=True)
class Trial:
    """Replace a stream to spoil it."""

    simulation: Simulation
    scans: Sequence[Scan]
    imu: Sequence[ImuSample]
    attitudes: Sequence[Attitude] = ()

    @staticmethod
    def of(scenario: Scenario) -> "Trial":
        simulation = Simulation(scenario)
        scans = [Scan(s.stamp_ns, s.points, s.time_offsets, s.end_ns - s.stamp_ns) for s in simulation.scans()]
        return Trial(simulation, scans, [ImuSample(*sample) for sample in simulation.imu()])

    def without_imu(self) -> "Trial":
        return replace(self, imu=())

    def truth(self, stamps_ns: Array) -> tuple[Array, Array]:
        return self.simulation.T_world_base(stamps_ns), self.simulation.twist(stamps_ns)

    def drive(
        self, settings: Mapping[str, Any] | None = None, observer: Callable[[LidarOdometry], object] | None = None
    ) -> Drive:
        """`observer` is called after each scan."""
        T_base_imu = self.simulation.T_base_imu if self.imu else None
        odometry = LidarOdometry(Config().update(dict(settings or {})), self.simulation.T_base_lidar, T_base_imu)
        period_ns, estimates = round(1e9 / self.simulation.scenario.imu_rate_hz), []

        def arrival_ns(item: Measurement) -> int:
            return item.end_ns + period_ns - 1 if isinstance(item, Scan) else item.stamp_ns

        streams: tuple[Sequence[Measurement], ...] = self.imu, self.attitudes, self.scans
        for item in heapq.merge(*streams, key=arrival_ns):
            if isinstance(item, ImuSample):
                odometry.add_imu(item.stamp_ns, item.acceleration, item.angular_velocity)
            elif isinstance(item, Attitude):
                odometry.add_attitude(item.stamp_ns, item.quaternion_xyzw)
            else:
                estimates.append(odometry.add_scan(item.stamp_ns, item.points, item.time_offsets))
                if observer:
                    observer(odometry)
        truth = self.simulation.T_world_base([estimate.stamp_ns for estimate in estimates])
        return Drive(odometry, [odometry.finalized(estimate) for estimate in estimates], truth)
