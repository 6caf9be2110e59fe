"""The voxel map's cells against plain NumPy, and what it forgets."""

from dataclasses import replace

import numpy as np
import pytest
from clouds import box, full, moved, packed, pose, random_covariances
from numpy.testing import assert_allclose

from mola_lo_py.registration.cell_map import CellMap
from mola_lo_py.registration.cells import COVARIANCE, NORMAL, USABLE, SurfaceCells, VoxelCells
from mola_lo_py.registration.cloud import Cloud

T = pose((0.3, -0.2, 0.1), (10, -20, 30))


def cells_of(points, size):
    """The rows in each cell, in the order in which the cells first appear."""
    groups = {}
    for row, cell in enumerate(np.floor(points / size).tolist()):
        groups.setdefault(tuple(cell), []).append(row)
    return list(groups.values())


def filled(model, points, size=1.0):
    cells = CellMap(model, size, len(points))
    cells.insert(Cloud.of(points), np.eye(4), [0])
    return cells.shapes[: cells.count]


@pytest.mark.parametrize("accumulation", ["additive", "multiplicative", "additive_weighted"])
def test_each_accumulation(accumulation):
    rng = np.random.default_rng(0)
    points, covariances, weights = rng.uniform(-2, 2, (600, 3)), random_covariances(rng, 600), rng.uniform(0, 9, 600)
    cloud = replace(Cloud.of(points, weights=weights), covariances=packed(covariances))
    cells = CellMap(VoxelCells(accumulation), 1.0, 1000)
    for half in np.split(np.arange(600), 2):
        cells.insert(cloud.take(half), T, [0])

    points, covariances = moved(T, points), T[:3, :3] @ covariances @ T[:3, :3].T
    for shape, rows in zip(cells.shapes[: cells.count], cells_of(points, 1.0), strict=True):
        if accumulation == "multiplicative":
            inverses = np.linalg.inv(covariances[rows])
            covariance = np.linalg.inv(inverses.sum(axis=0))
            mean = covariance @ np.einsum("nij,nj->i", inverses, points[rows])
        else:
            shares = weights[rows] if accumulation == "additive_weighted" else None
            mean, covariance = np.average(points[rows], 0, shares), np.average(covariances[rows], 0, shares)
        assert_allclose(shape[:3], mean, atol=1e-6)
        assert_allclose(full(shape[COVARIANCE:]), covariance, atol=1e-8)


def test_a_voxel_of_weightless_points_offers_nothing():
    cloud = Cloud.of(np.array([[0.5, 0, 0], [1.5, 0, 0]]), weights=np.array([0.0, 1.0]))
    cells = CellMap(VoxelCells("additive_weighted"), 1.0, 2)
    cells.insert(replace(cloud, covariances=packed(np.array([np.eye(3)] * 2))), np.eye(4), [0])
    assert cells.shapes[:, USABLE].tolist() == [0, 1]


@pytest.mark.parametrize("offset", [0.0, 4e6])
def test_a_cell_offers_the_plane_of_its_points(offset):
    points = moved(T, box(0, noise=0.01)) + offset
    shapes = filled(SurfaceCells(has_viewpoint=False), points)
    gaussians = filled(SurfaceCells("none", has_viewpoint=False), points)
    assert shapes[:, USABLE].mean() > 0.5
    for shape, gaussian, rows in zip(shapes, gaussians, cells_of(points, 1.0), strict=True):
        assert_allclose(shape[:3], points[rows].mean(axis=0), rtol=0, atol=1e-7)
        if shape[USABLE]:
            covariance = np.cov(points[rows].T, bias=True)
            assert abs(shape[NORMAL : NORMAL + 3] @ np.linalg.eigh(covariance)[1][:, 0]) == pytest.approx(1)
            assert_allclose(full(gaussian[COVARIANCE:]), covariance, atol=1e-8)


def test_few_points_a_line_and_a_plane_through_the_lidar_offer_no_plane():
    patch = np.random.default_rng(0).uniform(0, 1, (50, 3)) * (1, 1, 0) + (5, 0, 0)
    below = patch - (0, 0, 1.5)
    usable = [filled(SurfaceCells(), each)[0, USABLE] for each in (below, below[:5], below * (1, 0.01, 1), patch)]
    assert usable == [1, 0, 0, 0]


def test_levels_double_the_cell_size():
    points, cells = box(0, 3000), CellMap(SurfaceCells(), 0.5, 9000)
    cells.insert(Cloud.of(points), T, range(1, 3))
    assert len(cells.centroids(0)) == 0
    for level, size in ((1, 1.0), (2, 2.0)):
        in_map = moved(T, points)
        assert_allclose(cells.centroids(level), [in_map[rows].mean(axis=0) for rows in cells_of(in_map, size)])


def test_a_full_map_drops_the_cells_seen_longest_ago():
    row = Cloud.of(np.outer(np.arange(100) + 0.5, (0, 1, 0)))
    cells = CellMap(SurfaceCells(), 1.0, 1000)
    for x in range(1, 31):
        cells.insert(row, pose((x + 0.5, 0, 0)), [0])
        cells.insert(row, pose((0.5, 0, 0)), [0])
    kept, counts = np.unique(cells.centroids(0)[:, 0].astype(int), return_counts=True)
    assert kept.tolist() == [0, *range(kept[1], 31)]
    assert 5 <= len(kept) <= 10
    assert set(counts) == {100}

    cells.forget_before(cells.insertions - 1)
    assert set(cells.centroids(0)[:, 0]) == {0.5, 30.5}
