"""What report.html costs: `python -m benchmarks.report`. A simulated drive is repeated until it lasts an hour."""

import argparse
import itertools
import tempfile
import time
from pathlib import Path

from mola_lo_py import LidarOdometry
from mola_lo_py.report.recorder import Report
from mola_lo_py.simulation import Scenario, Simulation
from mola_lo_py.simulation.lidar import Scan
from mola_lo_py.warmup import warm_up


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=60)
    laps = 3 * parser.parse_args().minutes
    simulation = Simulation(Scenario("street", "car", "spin16", duration_s=20))
    drive = list(simulation.measurements())
    odometry = LidarOdometry(T_base_lidar=simulation.T_base_lidar, T_base_imu=simulation.T_base_imu)
    warm_up(odometry.config)
    odometry_s = recording_s = 0.0
    with tempfile.TemporaryDirectory() as folder, Report(Path(folder)) as report:
        for lap, item in itertools.product(range(laps), drive):
            stamp_ns = item.stamp_ns + lap * 20_010_000_000
            if item is drive[0]:
                odometry.reset()
            if not isinstance(item, Scan):
                odometry.add_imu(stamp_ns, *item[1:])
                continue
            started = time.perf_counter()
            estimate = odometry.add_scan(stamp_ns, item.points, item.time_offsets)
            estimated = time.perf_counter()
            report.add_scan(odometry, estimate, estimated - started)
            report.add_written([estimate])
            recording_s += time.perf_counter() - estimated
            odometry_s += estimated - started
        started = time.perf_counter()
        report.write({"input": "drive"})
        writing_s, megabytes = time.perf_counter() - started, report.path.stat().st_size / 1e6
    print(f"{laps * simulation.num_scans} scans, in {odometry_s:.1f} s of odometry")
    print(f"The report: {recording_s:.2f} s during the run, {writing_s:.2f} s at its end, {megabytes:.1f} MB")


if __name__ == "__main__":
    main()
