"""Each matcher's pairs against a brute-force search, and the blend's three properties."""

from dataclasses import replace

import numpy as np
import pytest
from clouds import moved, packed, pose, random_covariances
from numpy.testing import assert_allclose, assert_array_equal

from mola_lo_py import InputError
from mola_lo_py.registration.cells import COVARIANCE, NORMAL, SHAPE_COLUMNS, USABLE, VARIANCE
from mola_lo_py.registration.cloud import Cloud
from mola_lo_py.registration.gicp import CellGicpMatcher, GicpMatcher, VgicpMatcher
from mola_lo_py.registration.grid import empty_grid, enter, key_of
from mola_lo_py.registration.ndt_blend import NdtBlendMatcher
from mola_lo_py.registration.pairs import PAIRED, pending_pairs
from mola_lo_py.registration.tree import tree_of
from mola_lo_py.threads import Threads

RNG = np.random.default_rng(0)
CELLS = RNG.permutation(np.indices((6, 6, 6)).reshape(3, -1).T - 3)[:120]
CENTROIDS = CELLS + RNG.uniform(0, 1, CELLS.shape)
NORMALS = RNG.normal((0, 0, 1), 0.3, CELLS.shape)
NORMALS /= np.linalg.norm(NORMALS, axis=1, keepdims=True)
COVARIANCES = random_covariances(RNG, len(CELLS))
QUERIES = RNG.uniform(-3.5, 3.5, (300, 3))
IDENTITY = np.eye(4)


def paired(matcher, source, T=IDENTITY):
    pairs = pending_pairs(len(source), matcher.rank)
    pairs.queries[:] = moved(T, source.points)
    matcher.pair(pairs, source, T, Threads())
    return pairs


def grid_of_cells(size=1.0, first_entry=0):
    grid = empty_grid(2 * len(CELLS), size)
    grid = grid._replace(heads=grid.heads[:128])  # Few enough slots for many cells to share one.
    for entry, cell in enumerate(CELLS.tolist(), first_entry):
        enter(grid, entry, key_of(0, tuple(cell)))
    return grid


def shapes_at_centroids():
    shapes = np.ones((len(CENTROIDS), SHAPE_COLUMNS))
    shapes[:, :3] = CENTROIDS
    return shapes


def blend(queries=QUERIES, normals=NORMALS, usable=1.0, **parameters):
    """Whether each query is paired, and with which centroid and normal."""
    shapes = shapes_at_centroids()
    shapes[:, NORMAL : NORMAL + 3], shapes[:, VARIANCE], shapes[:, USABLE] = normals, 0.25, usable
    matcher = NdtBlendMatcher([grid_of_cells()], shapes, **parameters)
    pairs = paired(matcher, Cloud.of(queries))
    return pairs.states == PAIRED, pairs.targets, 0.5 * pairs.axes


def blend_by_the_book(query, distance_threshold, temperature, search_radius=None, smooth_cutoff=True, min_weight_sum=0):
    ranges = np.linalg.norm(query - CENTROIDS, axis=1) / (search_radius or distance_threshold)
    centroids, normals, ranges = CENTROIDS[ranges < 1], NORMALS[ranges < 1], ranges[ranges < 1]
    if len(ranges) == 0:
        return None
    squares = np.sum(normals * (query - centroids), axis=1) ** 2
    weights = (1 - ranges**2) ** (2 * smooth_cutoff) * np.exp((squares.min() - squares) / (2 * temperature**2))
    centroid, normal = weights @ centroids / weights.sum(), np.linalg.eigh(normals.T * weights @ normals)[1][:, -1]
    passes = weights.sum() >= min_weight_sum and abs(normal @ (query - centroid)) <= distance_threshold
    return (centroid, normal) if passes else None


def nearest_within_a_cell(query):
    distances = np.linalg.norm(CENTROIDS - query, axis=1)
    return distances.argmin() if distances.min() < 1.0 else None


def point_matcher(grids, shapes):
    return GicpMatcher(tree_of(CENTROIDS), packed(COVARIANCES), 1.0)


def own_voxel(query):
    return next(iter(np.flatnonzero((np.floor(query) == CELLS).all(axis=1))), None)


@pytest.mark.parametrize(
    ("kind", "partner"),
    [(point_matcher, nearest_within_a_cell), (CellGicpMatcher, nearest_within_a_cell), (VgicpMatcher, own_voxel)],
)
def test_gaussians_are_weighted_by_both_covariances(kind, partner):
    shapes = shapes_at_centroids()
    shapes[:, COVARIANCE:] = packed(COVARIANCES)
    T, covariances = pose((0.3, -0.2, 0.1), (10, -20, 30)), random_covariances(np.random.default_rng(1), len(QUERIES))
    source = replace(Cloud.of(QUERIES), covariances=packed(covariances))
    pairs = paired(kind([grid_of_cells()], shapes), source, T)

    assert 50 < np.sum(pairs.states == PAIRED) < 280
    for state, query, target, axes, covariance in zip(*pairs, covariances, strict=True):
        row = partner(query)
        assert (state == PAIRED) == (row is not None)
        if row is not None:
            weight = np.linalg.inv(COVARIANCES[row] + T[:3, :3] @ covariance @ T[:3, :3].T)
            assert_array_equal(target, CENTROIDS[row])
            assert_allclose(axes.reshape(3, 3).T @ axes.reshape(3, 3), weight, atol=1e-7 * weight.max())


@pytest.mark.parametrize("spectrum", [(1, 1, 0), (1, 0, 0), (0, 0, 0)])
def test_singular_covariances_still_weigh_most_across_the_surface(spectrum):
    R = pose(degrees=(10, -20, 30))[:3, :3]
    covariances = packed((R * spectrum @ R.T)[None])
    source = replace(Cloud.of(np.zeros((1, 3))), covariances=covariances)
    axes = paired(GicpMatcher(tree_of(source.points), covariances, 1.0), source).axes.reshape(3, 3)
    stiffness = np.sum((axes @ R) ** 2, axis=0)
    assert_allclose(np.minimum(stiffness, 1e4), np.where(spectrum, 0.5, 1e4), rtol=0.01)


@pytest.mark.parametrize(
    "parameters",
    [
        {"distance_threshold": 1.0, "temperature": 0.2},
        {"distance_threshold": 0.1, "temperature": 0.2, "search_radius": 1.0},
        {"distance_threshold": 0.3, "temperature": 0.5, "search_radius": 2.6},
        {"distance_threshold": 1.0, "temperature": 0.2, "smooth_cutoff": False},
        {"distance_threshold": 1.0, "temperature": 0.2, "min_weight_sum": 0.5},
        {"distance_threshold": 1.0, "temperature": 1e-5},
    ],
)
def test_the_blend_follows_its_formula(parameters):
    found, centroids, normals = blend(**parameters)
    assert 20 < found.sum() < len(QUERIES)
    for query, is_paired, centroid, normal in zip(QUERIES, found, centroids, normals, strict=True):
        expected = blend_by_the_book(query, **parameters)
        assert is_paired == (expected is not None)
        if is_paired:
            assert_allclose(centroid, expected[0], atol=1e-9)
            assert_allclose(normal * np.sign(normal @ expected[1]), expected[1], atol=1e-9)


def test_the_default_temperature_of_zero_is_point_to_plane():
    usable = np.arange(len(CELLS)) % 4 > 0
    found, centroids, normals = blend(usable=usable, distance_threshold=0.3, search_radius=1.2)
    offsets = QUERIES[:, None] - CENTROIDS
    heights = np.where(usable & (np.linalg.norm(offsets, axis=2) < 1.2), np.abs(np.sum(offsets * NORMALS, 2)), np.inf)
    assert_array_equal(found, heights.min(axis=1) <= 0.3)
    assert_array_equal(centroids[found], CENTROIDS[heights.argmin(axis=1)][found])
    assert_array_equal(normals[found], NORMALS[heights.argmin(axis=1)][found])


def largest_step(count, **parameters):
    """Of the pairing, along a line that crosses many cell borders and tapers' ends."""
    line = np.linspace((-2.2, -1.9, -1.4), (2.1, 1.7, 1.2), count)
    found, centroids, normals = blend(line, distance_threshold=5.0, search_radius=1.7, **parameters)
    assert found.all()
    return np.abs(np.diff(np.c_[centroids, normals * np.sign(normals[:, 2:])], axis=0)).max()


def test_the_pairing_is_continuous_only_with_a_temperature_and_the_smooth_cutoff():
    assert largest_step(20_000, temperature=0.3) < 0.11 * largest_step(2000, temperature=0.3) < 0.01
    assert largest_step(20_000, temperature=0.3, smooth_cutoff=False) > 0.1
    assert largest_step(20_000, temperature=0.0) > 0.1


@pytest.mark.parametrize("temperature", [0.0, 0.2])
def test_the_signs_of_the_normals_change_nothing(temperature):
    signs = np.random.default_rng(1).choice((-1, 1), (len(NORMALS), 1))
    results = [
        blend(normals=each, distance_threshold=1.0, temperature=temperature) for each in (NORMALS, signs * NORMALS)
    ]
    (found, centroids, normals), (flipped_found, flipped_centroids, flipped_normals) = results
    assert_array_equal(found, flipped_found)
    assert_array_equal(centroids, flipped_centroids)
    assert_array_equal(normals[:, None] * normals[..., None], flipped_normals[:, None] * flipped_normals[..., None])


def test_a_point_without_a_plane_tries_the_coarser_grid_with_longer_lengths():
    shapes = np.tile(shapes_at_centroids(), (2, 1))
    shapes[:, NORMAL : NORMAL + 3] = np.tile(NORMALS, (2, 1))
    shapes[len(CELLS) :, :3] *= 2
    matcher = NdtBlendMatcher([grid_of_cells(), grid_of_cells(2.0, len(CELLS))], shapes, 0.2, 0.1, 1.0)
    pairs = paired(matcher, Cloud.of(QUERIES))
    fine, coarse = (
        blend(QUERIES / size, distance_threshold=0.2, temperature=0.1, search_radius=1.0) for size in (1, 2)
    )
    assert np.sum(coarse[0] & ~fine[0]) > 20
    assert_array_equal(pairs.states == PAIRED, fine[0] | coarse[0])
    assert_allclose(pairs.targets, np.where(fine[0][:, None], fine[1], 2 * coarse[1]), atol=1e-9)


@pytest.mark.parametrize("value", [-1, np.nan])
@pytest.mark.parametrize(
    "name", ["distance_threshold", "temperature", "search_radius", "min_weight_sum", "run_up_to_iteration"]
)
def test_negative_parameters_are_errors(name, value):
    with pytest.raises(InputError, match=name):
        blend(**{"distance_threshold": 1.0, name: value})
