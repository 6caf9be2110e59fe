"""SO(3) and SE(3) against SciPy's matrix exponential and plain NumPy."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import expm

from mola_lo_py import InputError
from mola_lo_py.geometry import lie

quick = settings(max_examples=60, deadline=None, derandomize=True, database=None)
vectors = st.tuples(*[st.floats(-1, 1)] * 3).map(np.array)
axes = vectors.filter(lambda v: v @ v > 1e-6).map(lambda v: v / np.linalg.norm(v))
angles = st.sampled_from([0.0, 1e-9, 9.9e-4, 1.1e-3, 2.7, np.pi - 1e-7]) | st.floats(0, 3.14)
twists = st.builds(lambda v, axis, angle: np.r_[20 * v, angle * axis], vectors, axes, angles)


def hat(twist):
    return np.block([[np.cross(np.eye(3), twist[3:]), twist[:3, None]], [np.zeros(4)]])


@quick
@given(twists)
def test_exp_is_the_matrix_exponential(twist):
    assert_allclose(lie.exp(twist), expm(hat(twist)), atol=1e-9)
    assert_allclose(lie.exp_rotation(twist[3:]), expm(hat(twist))[:3, :3], atol=1e-9)
    assert_allclose(lie.exp_along(twist, np.array([0.0, -0.3])), [np.eye(4), expm(-0.3 * hat(twist))], atol=1e-9)
    assert_allclose(lie.skew(twist[3:]), hat(twist)[:3, :3])


@quick
@given(twists)
@example(np.array([1.0, 2, 3, 3.1, 0.1, 0.2]))
@example(np.array([1.0, 2, 3, 0.1, -3.1, 0.2]))
@example(np.array([1.0, 2, 3, 0.1, 0.2, 3.1]))
def test_log_undoes_exp(twist):
    T = expm(hat(twist))
    assert_allclose(lie.log(T), twist, atol=1e-8)
    assert_allclose(lie.log_rotation(T), twist[3:], atol=1e-9)


@quick
@given(twists, twists)
def test_inverse_and_adjoint(pose, twist):
    T = expm(hat(pose))
    assert_allclose(lie.inverse(T), np.linalg.inv(T), atol=1e-9)
    assert_allclose(hat(lie.adjoint(T) @ twist), T @ hat(twist) @ np.linalg.inv(T), atol=1e-8)
    assert_allclose(lie.both_rotated(T), np.kron(np.eye(2), T[:3, :3]))
    assert_allclose(
        lie.transform_points(T, twist.reshape(2, 3)), twist.reshape(2, 3) @ T[:3, :3].T + T[:3, 3], atol=1e-9
    )


@quick
@given(axes, axes)
def test_turn_between_is_the_shortest_turn(a, b):
    turn = lie.turn_between(2 * a, 3 * b)
    if a @ b > -0.999:
        assert_allclose(lie.exp_rotation(turn) @ a, b, atol=1e-9)
    assert abs(turn @ a) < 1e-6


def test_carried_is_the_sandwich_and_exactly_symmetric():
    rng = np.random.default_rng(0)
    jacobian, root = rng.normal(size=(4, 7)).round(), rng.normal(size=(7, 7))
    result = lie.carried(jacobian, root @ root.T)
    assert_allclose(result, jacobian @ root @ root.T @ jacobian.T)
    assert (result == result.T).all()


def test_orthonormalized_finds_the_nearest_rotation():
    T = expm(hat(np.array([1, 2, 3, 0.4, -0.5, 0.6])))
    T[:3, :3] += np.random.default_rng(0).normal(0, 1e-7, (3, 3))
    left, _, right = np.linalg.svd(T[:3, :3])
    assert_allclose(lie.orthonormalized(T), np.block([[left @ right, T[:3, 3:]], [T[3:]]]), atol=1e-12)


def test_a_transform_typed_with_two_decimals_is_made_rigid():
    typed = expm(hat(np.array([1, 2, 3, 0.4, -0.5, 0.6]))).round(2)
    T = lie.checked_transform("T", typed.tolist())
    assert_allclose(T[:3, :3] @ T[:3, :3].T, np.eye(3), atol=1e-12)
    assert_allclose(T, typed, atol=0.01)


@pytest.mark.parametrize(
    "value",
    [
        np.eye(3),
        np.diag([1, 1, -1, 1]),
        np.diag([2, 2, 2, 1]),
        np.full((4, 4), np.nan),
        np.eye(4) + np.eye(4, k=-3),
        "identity",
        [[1, 0, 0, 0], [0, 1]],
    ],
)
def test_what_is_not_rigid_is_refused_by_name(value):
    with pytest.raises(InputError, match="T_base_lidar must"):
        lie.checked_transform("T_base_lidar", value)
