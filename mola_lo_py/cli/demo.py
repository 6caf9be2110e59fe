"""Simulate a drive, estimate its trajectory, and draw the result."""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np

from mola_lo_py.cli.eval import compare
from mola_lo_py.cli.options import add_settings, settings_from
from mola_lo_py.cli.run import run
from mola_lo_py.cli.simulate import SCENARIO, SIGNATURE, TRUTH, record
from mola_lo_py.errors import InputError
from mola_lo_py.files import metrics
from mola_lo_py.files.estimates import read_estimates
from mola_lo_py.files.results import ODOMETRY, TRAJECTORY
from mola_lo_py.files.trajectories import Trajectory, read_tum
from mola_lo_py.geometry import Array
from mola_lo_py.node_config import MountsConfig
from mola_lo_py.report import page
from mola_lo_py.simulation import Scenario, Simulation
from mola_lo_py.simulation.bag import BASE_FRAME
from mola_lo_py.warmup import warm_up

PICTURE = "demo.png"
_MAP_SCANS = 100
_MAP_POINTS_PER_SCAN = 8000
_MARGIN_M = 25


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: out/demo, or a temporary folder if read-only")
    parser.add_argument("--seed", type=int, default=0, help="another number gives another town")
    parser.add_argument("--duration-s", type=float, default=25.0, metavar="N", help="default: 25")
    add_settings(parser)


def main(args: argparse.Namespace) -> int:
    config = settings_from(args)
    # A robot's settings may be tried here, but its frames, topics and mounts are not the simulator's.
    config.update({"base_frame": BASE_FRAME, "lidar_topic": "auto", "imu_topic": "auto"})
    config.mounts = MountsConfig()
    simulation = Simulation(Scenario("street", "car", "spin32", seed=args.seed, duration_s=args.duration_s))
    out = args.out or Path("out/demo" if os.access(".", os.W_OK) else tempfile.mkdtemp(prefix="mola-lo-demo-"))
    out.mkdir(parents=True, exist_ok=True)
    for name in (PICTURE, TRUTH, SCENARIO):  # With a scenario beside it, the truth is some other bag's.
        _refuse_foreign(out / name)

    warm_up(config)  # So that the speed reported is not the compiler's.
    print(
        f"Simulating a {simulation.length_m:.0f} m drive through a town, with a 32-beam lidar and an IMU.", flush=True
    )
    with tempfile.TemporaryDirectory() as bag:
        record(simulation, Path(bag))
        print(f"Estimating its trajectory from the bag's {simulation.num_scans} scans.", flush=True)
        timing = run(Path(bag), out, config)["timing"]
        shutil.copyfile(Path(bag, TRUTH), out / TRUTH)

    estimate = read_tum(out / TRAJECTORY)
    truth = simulation.T_world_base(estimate.stamps_ns)
    drift = metrics.quarter_drift(estimate.poses, truth)
    accuracy = f"ATE {metrics.ate(estimate.poses, truth):.3f} m"
    accuracy += f", drift {drift.translation_percent:.3f} %" if drift else ""
    pace = args.duration_s / timing["wall_s"]
    print(f"Accuracy  {accuracy}")
    print(f"Speed     {timing['odometry_ms_per_scan']:.1f} ms a scan; {pace:.0f} times real time, reading included")

    truth_in_odom = np.linalg.inv(metrics.rigid_fit(estimate.poses, truth)) @ truth
    title = f"{simulation.length_m:.0f} m through a simulated town: {accuracy}"
    _draw(_map(simulation, estimate), estimate.poses[:, :3, 3], truth_in_odom[:, :3, 3], title, out / PICTURE)
    print(f"Picture   {(out / PICTURE).resolve()}")
    _, sections = compare(estimate, read_estimates(out / ODOMETRY), read_tum(out / TRUTH))
    page.update(out / page.REPORT, {**sections, "name": "A drive through a simulated town"})
    print(f"Report    {(out / page.REPORT).resolve()}")
    return 0


def _refuse_foreign(path: Path) -> None:
    if path.exists():
        with path.open("rb") as file:
            if SIGNATURE.encode() not in file.read(1000):
                raise InputError(f"{path} does not belong to an earlier demo; move it, or choose another --out")


def _map(simulation: Simulation, estimate: Trajectory) -> Array:
    """(N, 3) points in odom, each placed by the estimate at its own time. The odometry's own map is only local."""
    clouds = []
    for index in range(0, simulation.num_scans, simulation.num_scans // _MAP_SCANS + 1):
        scan = simulation.scan(index)
        assert scan.time_offsets is not None
        # Far points are few, and so are kept more often.
        weights = np.linalg.norm(scan.points, axis=1)
        kept = np.random.default_rng(index).random(len(weights)) < _MAP_POINTS_PER_SCAN * weights / weights.sum()
        stamps_ns = scan.stamp_ns + np.rint(scan.time_offsets[kept] * 1e9).astype(np.int64)
        firings_ns, firing = np.unique(stamps_ns, return_inverse=True)
        T_odom_lidar = (estimate.at(firings_ns) @ simulation.T_base_lidar)[firing]
        clouds.append(np.einsum("nij,nj->ni", T_odom_lidar[:, :3, :3], scan.points[kept]) + T_odom_lidar[:, :3, 3])
    return np.concatenate(clouds)


def _draw(points: Array, estimate: Array, truth: Array, title: str, path: Path) -> None:
    """An oblique view without perspective, turned so that the route runs from left to right."""
    from matplotlib.figure import Figure
    from scipy.spatial import cKDTree

    along = np.append((truth[-1] - truth[0])[:2], 0)
    right = along / np.linalg.norm(along) if along.any() else np.array([1.0, 0, 0])
    elevation = np.radians(58)
    up = np.sin(elevation) * np.cross([0, 0, 1], right) + [0, 0, np.cos(elevation)]
    to_page, to_eye = np.array([right, up]), np.cross(right, up)

    points = points[np.argsort(points @ to_eye)]
    _, nearest = cKDTree(estimate[:, :2]).query(points[:, :2])
    height = points[:, 2] - estimate[nearest, 2]

    background, ink = "#0d1117", "#e6edf3"
    figure = Figure(figsize=(12, 6), dpi=140, facecolor=background)
    axes = figure.add_axes((0, 0, 1, 0.93))
    x, y = to_page @ points.T
    axes.scatter(x, y, c=height, s=0.35, linewidths=0, cmap="viridis", vmin=-3.5, vmax=12)
    axes.plot(*to_page @ truth.T, color=ink, linewidth=4, label="truth")
    axes.plot(*to_page @ estimate.T, color="#ff5b3a", linewidth=1.8, label="estimate")
    low, high = (to_page @ truth.T).min(axis=1) - _MARGIN_M, (to_page @ truth.T).max(axis=1) + _MARGIN_M
    window = axes.bbox.size * max((high - low) / axes.bbox.size)  # The same scale both ways.
    left, bottom = (low + high - window) / 2
    axes.set(xlim=(left, left + window[0]), ylim=(bottom, bottom + window[1]))
    axes.set_axis_off()
    figure.legend(loc="upper right", ncol=2, frameon=False, labelcolor=ink, fontsize=12)
    figure.text(0.012, 0.955, title, color=ink, fontsize=14)
    figure.savefig(path, metadata={"Comment": SIGNATURE})
