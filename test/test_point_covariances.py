"""Eigenvectors, nearest neighbours and the five regularisations, against NumPy and SciPy."""

from dataclasses import replace

import numpy as np
import pytest
from clouds import box, full, packed, pose
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial import cKDTree

from mola_lo_py.geometry.eigen import dominant_axis, eigen, minor_axis
from mola_lo_py.geometry.matrices import eigh, solved
from mola_lo_py.registration.cloud import Cloud
from mola_lo_py.registration.covariances import point_covariances
from mola_lo_py.registration.gicp import GicpMatcher
from mola_lo_py.registration.neighbors import nearest_neighbors
from mola_lo_py.registration.pairs import PAIRED, pending_pairs
from mola_lo_py.registration.tree import tree_of
from mola_lo_py.threads import Threads

RNG = np.random.default_rng(0)
CLOUDS = {
    "room": box(0, 2500),
    "far from the origin": box(1, 500) + np.array((4e5, 5e6, 100)),
    "uneven": RNG.normal(size=(1500, 3)) * np.exp(RNG.normal(0, 3, (1500, 1))),
    "lattice": np.indices((12, 12, 3)).reshape(3, -1).T.astype(float, order="C"),
    "line": np.outer(np.arange(200.0), (1, 2, 3)),
    "repeated": np.repeat(RNG.normal(size=(5, 3)), (1, 3, 50, 100, 7), axis=0),
    "fewer than k": RNG.normal(size=(7, 3)),
    "one": np.ones((1, 3)),
}


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    st.tuples(*[st.sampled_from([0.0, 1e-9, 1.0, 1 + 1e-9]) | st.floats(1e-6, 10)] * 3),
    st.tuples(*[st.sampled_from([0.0, 90.0]) | st.floats(-180, 180)] * 3),
    st.sampled_from([1e-12, 1.0, 1e12]),
)
def test_eigen_decomposes_any_covariance(spectrum, degrees, scale):
    R = pose(degrees=degrees)[:3, :3]
    C, tolerance = scale * (R * spectrum) @ R.T, 1e-10 * scale * max(spectrum)
    values, *axes = map(np.array, eigen(tuple(packed(C))))
    assert_allclose(values, np.linalg.eigvalsh(C)[::-1], rtol=0, atol=tolerance)
    assert_allclose(np.array(axes) @ np.transpose(axes), np.eye(3), atol=1e-9)
    assert_allclose(C @ np.transpose(axes), np.transpose(axes) * values, rtol=0, atol=tolerance)
    assert_allclose(dominant_axis(tuple(packed(C))), axes[0], atol=1e-9)
    minor = np.array(minor_axis(tuple(packed(C))))
    assert_allclose(C @ minor, values[2] * minor, rtol=0, atol=tolerance)


@pytest.mark.parametrize("spectrum", [(1, 2, 3, 4, 5, 6), (0, 0, 1e-9, 1, 1, 1e3), (2,) * 6, (0,) * 6])
def test_small_symmetric_matrices_are_decomposed_and_solved(spectrum):
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=(6, 6)))[0]
    matrix = basis * spectrum @ basis.T
    values, vectors = eigh(matrix)
    assert_allclose(np.sort(values), spectrum, atol=1e-10)
    assert_allclose(vectors.T * values @ vectors, matrix, atol=1e-9)
    assert_allclose(vectors @ vectors.T, np.eye(6), atol=1e-12)
    assert_allclose(solved(matrix + np.eye(6), np.arange(6.0)), np.linalg.solve(matrix + np.eye(6), np.arange(6.0)))


@pytest.mark.parametrize("k", [3, 20, 70])
@pytest.mark.parametrize("name", CLOUDS)
def test_neighbours_are_as_near_as_scipy_s(name, k):
    points = CLOUDS[name]
    tree = tree_of(points)
    points, rows = points[tree.rows], nearest_neighbors(tree, k, Threads(2))
    distances = np.sort(np.linalg.norm(points[rows] - points[:, None], axis=2))
    assert_allclose(distances, cKDTree(points).query(points, range(1, min(k, len(points)) + 1))[0], rtol=1e-9)
    assert np.diff(np.sort(rows)).all()


@pytest.mark.parametrize("name", CLOUDS)
def test_gicp_s_nearest_point_within_reach_is_scipy_s(name):
    points, rng = CLOUDS[name], np.random.default_rng(1)
    pairs, covariances = pending_pairs(200, 3), np.tile(packed(np.eye(3)), (max(len(points), 200), 1))
    pairs.queries[:] = rng.choice(points, 200) + rng.normal(0, 0.4, (200, 3))
    source = replace(Cloud.of(pairs.queries), covariances=covariances)
    GicpMatcher(tree_of(points), covariances, 0.5).pair(pairs, source, np.eye(4), Threads())
    distances = np.where(pairs.states == PAIRED, np.linalg.norm(pairs.targets - pairs.queries, axis=1), np.inf)
    assert_allclose(distances, cKDTree(points).query(pairs.queries, distance_upper_bound=0.5)[0])


def by_the_book(C, regularization):
    if regularization == "none":
        return C
    if regularization == "frobenius":
        inverse = np.linalg.inv(C + 1e-3 * np.eye(3))
        return np.linalg.inv(inverse / np.linalg.norm(inverse))
    values, vectors = np.linalg.eigh(C)
    values = {
        "plane": (1e-3, 1, 1),
        "min_eig": np.maximum(values, 1e-3),
        "normalized_min_eig": np.maximum(values / values[-1], 1e-3),
    }[regularization]
    return vectors * values @ vectors.T


@pytest.mark.parametrize("name", ["room", "far from the origin"])
@pytest.mark.parametrize("regularization", ["none", "plane", "min_eig", "normalized_min_eig", "frobenius"])
def test_each_regularisation(regularization, name):
    points = CLOUDS[name]
    neighbourhoods = points[cKDTree(points).query(points[:200], 20)[1]]
    expected = [by_the_book(np.cov(each.T, bias=True), regularization) for each in neighbourhoods]
    assert_allclose(full(point_covariances(points, regularization=regularization)[:200]), expected, atol=1e-8)


def test_the_defaults_are_twenty_neighbours_and_plane():
    room = CLOUDS["room"]
    assert (point_covariances(room) == point_covariances(room, 20, "plane", Threads(2))).all()


@pytest.mark.parametrize("name", ["line", "repeated", "one"])
@pytest.mark.parametrize("regularization", ["plane", "min_eig", "normalized_min_eig", "frobenius"])
def test_regularised_covariances_are_positive_even_without_a_surface(regularization, name):
    assert np.linalg.eigvalsh(full(point_covariances(CLOUDS[name], 20, regularization))).min() > 0.99e-3
