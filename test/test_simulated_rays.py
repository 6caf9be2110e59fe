"""The ray tracer, against marching along each ray with plain NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import RegularGridInterpolator
from scipy.spatial.transform import Rotation

from mola_lo_py.simulation import Scenario, Simulation
from mola_lo_py.simulation import shapes as sh
from mola_lo_py.simulation.raytrace import grid_lines, trace
from mola_lo_py.simulation.scenario import MOTIONS, WORLDS

PERFECT = {"range_noise_m": 0, "dropout": 0, "outliers": 0, "beam_angle_error_deg": 0, "beam_range_error_m": 0}
ORIGIN = np.array([103.3, -47.1, 1.5])


def cast(shapes, directions, heights=None, time=0.0, max_range=30.0):
    x, y = (grid_lines(centre - max_range, centre + max_range) for centre in ORIGIN[:2])
    heights = np.full((len(x), len(y)), -100.0) if heights is None else heights(x, y)
    pose = np.eye(4)
    pose[:3, 3] = ORIGIN
    luck = np.random.default_rng(0).random((1, len(directions)))
    hits = trace(shapes, (x, y, heights), pose[None], np.array([time]), directions[None], max_range, luck)
    return hits.ranges[0], hits.cosines[0], (x, y, heights)


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def unit_coordinates(row, points, time=0.0):
    axes = Rotation.from_euler("ZY", [row[sh.YAW], row[sh.PITCH]]).as_matrix()
    centre = row[sh.X : sh.Z + 1] + np.multiply.outer(time, row[sh.VX : sh.VZ + 1])
    return (points - centre) @ axes / row[sh.HALF_X : sh.HALF_Z + 1]


def gauge(row, points, time=0.0):
    """Below 1 inside the shape, and 1 on its surface."""
    x, y, z = np.moveaxis(np.abs(unit_coordinates(row, points, time)), -1, 0)
    if row[sh.KIND] == sh.BOX:
        return np.maximum(np.maximum(x, y), z)
    if row[sh.KIND] == sh.CYLINDER:
        return np.maximum(np.hypot(x, y), z)
    return np.sqrt(x**2 + y**2 + z**2) if row[sh.KIND] == sh.ELLIPSOID else np.where(x <= 1, np.hypot(y, z), np.nan)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 10**6))
def test_rays_end_on_the_first_surface(seed):
    rng = np.random.default_rng(seed)
    rows = [
        sh.shape(kind % 4, ORIGIN + rng.normal(0, (9, 9, 2)), rng.uniform(1, 9, 3), 0.5, *rng.uniform(-3, 3, 2))
        for kind in range(24)
    ]
    shapes = sh.table(rows)
    shapes[::3, sh.VX : sh.VZ + 1] = rng.normal(0, 20, (8, 3))
    directions = np.vstack([np.eye(3), -np.eye(3), unit(rng.normal(0, (1, 1, 0.3), (90, 3)))])
    ranges, _, (x, y, heights) = cast(shapes, directions, lambda x, y: rng.uniform(-2, 0, (len(x), len(y))), time=0.1)
    ground = RegularGridInterpolator((x, y), heights)

    def sides(points):
        return np.array([points[..., 2] - ground(points[..., :2]), *(gauge(row, points, 0.1) - 1 for row in shapes)])

    hit = np.isfinite(ranges)
    assert hit.sum() > 20
    assert np.nanmin(np.abs(sides(ORIGIN + ranges[hit, None] * directions[hit])), axis=0).max() < 1e-7
    steps = np.linspace(0, 1, 600)[:, None] * (np.minimum(ranges, 30) - 1e-5)
    before = sides(ORIGIN + steps[..., None] * directions)
    assert not (before[:, 1:] * before[:, :-1] < 0).any()


@pytest.mark.parametrize("kind", [sh.BOX, sh.CYLINDER, sh.ELLIPSOID, sh.TUBE])
def test_incidence_is_that_of_the_surface(kind):
    shapes = sh.table([sh.shape(kind, ORIGIN + np.array([6, 1, 2]), (5, 3, 2), 0.5, 0.7, 0.4)])
    directions = unit(np.random.default_rng(1).normal([6, 1, 2], 1, (200, 3)))
    ranges, cosines, _ = cast(shapes, directions)
    hit = np.isfinite(ranges)
    points = ORIGIN + ranges[hit, None] * directions[hit]
    normals = unit(
        np.column_stack([gauge(shapes[0], points + h) - gauge(shapes[0], points - h) for h in 1e-6 * np.eye(3)])
    )
    assert hit.sum() > 50
    np.testing.assert_allclose(cosines[hit], np.abs(np.sum(normals * directions[hit], axis=1)), atol=1e-5)


def test_foliage_stops_rays_at_an_exponential_depth():
    hedge = sh.table([sh.shape(sh.BOX, ORIGIN + np.array([6, 0, 0]), (2, 4, 4), 0.5, free_path=1.5)])
    ranges, _, _ = cast(hedge, np.tile([1.0, 0, 0], (20_000, 1)))
    for depth in (0.0, 0.5, 1.0, 2.0):
        assert np.mean(ranges > 5 + depth) == pytest.approx(np.exp(-depth / 1.5), abs=0.015)


def world_points(simulation, scan):
    T = simulation.T_world_base(scan.stamp_ns + np.rint(scan.time_offsets * 1e9).astype(int)) @ simulation.T_base_lidar
    return np.einsum("nij,nj->ni", T[:, :3, :3], scan.points) + T[:, :3, 3]


@pytest.mark.parametrize("lidar", ["spin16", "mid360", "avia"])
def test_points_lie_on_the_walls_at_their_own_time_only(lidar):
    """The pipe's radius is 1.5 m, whatever the tracer believes."""
    mounts = {"lidar_rpy_deg": (10, 25, -70), "rig_rpy_deg": (160, 10, 0)}
    simulation = Simulation(Scenario("pipe", "handheld", lidar, turn_rate_deg_s=450, **mounts, **PERFECT))
    start, end = simulation.world.point(np.array([0.0, 100.0]), 0.0, 1.501)

    def misfit(points):
        return np.abs(np.linalg.norm(np.cross(points - start, unit(end - start)), axis=1) - 1.5).max()

    scan = simulation.scan(7)
    rigid = simulation.T_world_base(scan.end_ns) @ simulation.T_base_lidar
    assert len(scan.points) > 10_000
    assert misfit(world_points(simulation, scan)) < 1e-4
    assert misfit(scan.points @ rigid[:3, :3].T + rigid[:3, 3]) > 0.1


@pytest.mark.parametrize("world", WORLDS)
def test_every_point_of_a_perfect_scan_is_on_something(world):
    simulation = Simulation(Scenario(world, lidar="spin16", columns=64, seed=3, speed_variation=0, **PERFECT))
    scan = simulation.scan(50)
    points = world_points(simulation, scan)
    # The traced ground is flat-sided between the nodes of a 2 m grid.
    explained = np.abs(points[:, 2] - simulation.world.ground(points[:, :2])) < (0.05 if world == "open" else 0.006)
    for row in simulation.world.shapes_near(simulation.length_m / 4, 120, 5.0):
        level = gauge(row, points, scan.time_offsets)
        explained |= level < 1.001 if row[sh.FREE_PATH] else np.abs(level - 1) < 0.001
    assert len(points) > 300
    assert explained.all()


@pytest.mark.parametrize("world", WORLDS)
def test_no_platform_passes_through_anything(world):
    for seed, motion in enumerate(MOTIONS):
        if motion == "car" and not WORLDS[world].fits_car:
            continue
        simulation = Simulation(Scenario(world, motion, seed=seed, duration_s=40, speed_variation=0))
        for share in np.linspace(0, 1, 25):
            stamp_ns = simulation.start_ns + int(share * 40e9)
            lidar = (simulation.T_world_base(stamp_ns) @ simulation.T_base_lidar)[:3, 3]
            assert lidar[2] > simulation.world.ground(lidar[:2]) + 0.3
            shapes = simulation.world.shapes_near(share * simulation.length_m, 5, share * 40)
            halves = shapes[:, sh.HALF_X : sh.HALF_Z + 1]
            near = np.linalg.norm(shapes[:, sh.X : sh.Z + 1] - lidar, axis=1) < np.linalg.norm(halves, axis=1) + 0.5
            around = lidar + 0.2 * np.vstack([np.eye(3), -np.eye(3)])
            for row in shapes[near]:
                inside = gauge(row, around) < 1
                is_hall = world in ("room", "warehouse") and row[sh.HALF_X : sh.HALF_Z + 1].min() > 1.5
                assert inside.all() if is_hall else row[sh.KIND] == sh.TUBE or not inside.any(), (motion, share)


def test_the_tunnel_hides_its_axis_for_about_five_seconds():
    simulation = Simulation(Scenario("tunnel", columns=256, **PERFECT))
    start, end = simulation.world.point(np.array([0.0, 100.0]), 1.75, 1.0)
    blind = []
    for index in range(0, simulation.num_scans, 2):
        points = world_points(simulation, simulation.scan(index))
        left, up = np.cross(unit(end - start), points - start)[:, 2], points[:, 2] - 1
        smooth = (np.abs(points[:, 2]) < 1e-3) | (np.abs(np.hypot(left / 5.5, up / 5) - 1) < 1e-3)
        blind.append(smooth.all())
    speeds = simulation.twist(simulation.start_ns + 2 * 10**8 * np.flatnonzero(blind))[:, 0]
    assert not blind[0] and not blind[-1]
    assert 4 < 0.2 * sum(blind) < 7
    assert np.ptp(speeds) > 1.5
