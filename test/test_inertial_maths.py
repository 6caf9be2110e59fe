"""Integration, the error's transition and the gravity priors, against SciPy, finite differences and plain NumPy."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import solve_ivp
from scipy.spatial.transform import Rotation

from mola_lo_py import Config
from mola_lo_py.estimation.inertial_motion import InertialMotion
from mola_lo_py.estimation.state import SIZE, State
from mola_lo_py.geometry import lie, matrices
from mola_lo_py.inertial.gravity_priors import DiagonalPrior, Rank2Prior
from mola_lo_py.inertial.integration import integrate
from mola_lo_py.inertial.readings import Readings
from mola_lo_py.inertial.up_sources import accelerometer_up
from mola_lo_py.inertial.window import Window

G = 9.80665
seeded = settings(max_examples=15, derandomize=True, deadline=None)
rngs = st.integers(0, 2**32).map(np.random.default_rng)


def unit(vector):
    return vector / np.linalg.norm(vector)


@seeded
@given(rngs, st.sampled_from([1, -1]))
def test_integration_solves_the_equations_of_motion(rng, direction):
    times = np.linspace(-0.12, 0.12, 49)
    samples = rng.normal(size=6) * 3 + np.sin(20 * times[:, None] + rng.normal(size=6)) * 2

    def derivative(time, y):
        reading, R = np.array([np.interp(time, times, column) for column in samples.T]), y[:9].reshape(3, 3)
        return np.concatenate(((R @ np.cross(np.eye(3), reading[3:])).ravel(), R @ reading[:3], y[9:12]))

    end = solve_ivp(derivative, (0, 0.1 * direction), np.append(np.eye(3), np.zeros(6)), rtol=1e-7, atol=1e-8).y[:, -1]
    poses, velocities = integrate(times, samples, np.array([0, 0.0333, 0.1]) * direction)
    assert poses[-1, :3, :3].ravel() == pytest.approx(end[:9], abs=1e-4)
    assert velocities[-1] == pytest.approx(end[9:12], abs=3e-4)
    assert poses[-1, :3, 3] == pytest.approx(end[12:], abs=3e-5)


def perturbed(state, error):
    vectors = {"twist": 6, "gyro_bias": 12, "accel_bias": 15, "gravity_map": 18}
    changed = {name: (old := getattr(state, name)) + error[at : at + len(old)] for name, at in vectors.items()}
    return replace(state, T_map_lidar=state.T_map_lidar @ lie.exp(error[:6]), **changed)


def difference(state, other):
    vectors = (
        getattr(other, name) - getattr(state, name) for name in ("twist", "gyro_bias", "accel_bias", "gravity_map")
    )
    return np.concatenate((lie.log(np.linalg.inv(state.T_map_lidar) @ other.T_map_lidar), *vectors, [0]))


@seeded
@given(rngs)
def test_the_covariance_is_carried_by_the_derivative_of_the_prediction(rng):
    readings, force, rate = Readings(Config().imu), rng.normal((0, 0, G)), rng.normal(size=3)
    for step in range(-5, 30):
        readings.add(step * 5_000_000, force, rate)
    motion = InertialMotion(Window(readings, 0, 10**8), rng.normal(size=3) / 2, np.ones(2))
    state = State(0, lie.exp(rng.normal(size=6)), rng.normal(size=6) * 3, np.zeros((SIZE, SIZE)))
    state = replace(state, gravity_map=G * unit(rng.normal(size=3)))
    predicted = motion.predict(state, 10**8)
    error = np.append(rng.normal(size=SIZE - 1), 0)
    expected = difference(predicted, motion.predict(perturbed(state, 1e-6 * error), 10**8)) / 1e-6
    unsure = motion.predict(replace(state, covariance=1e-3 * np.outer(error, error)), 10**8)
    carried = (unsure.covariance - predicted.covariance) / 1e-3
    assert carried == pytest.approx(np.outer(expected, expected), rel=0.03, abs=0.01)


@seeded
@given(rngs)
def test_the_rank_2_prior_is_the_gauss_newton_system_of_its_residual(rng):
    T, up_body, up_map = lie.exp(rng.normal(size=6)), unit(rng.normal(size=3)), unit(rng.normal(size=3))

    def residual(step):
        up = (T @ lie.exp(step))[:3, :3] @ up_body
        return (up - up_map * (up @ up_map)) / 0.03

    jacobian = np.column_stack([(residual(step) - residual(-step)) / 2e-6 for step in 1e-6 * np.eye(6)])
    information, gradient = Rank2Prior(up_body, up_map, 0.03).linearize(T, np.zeros(6))
    assert information == pytest.approx(jacobian.T @ jacobian, abs=1e-4)
    assert gradient == pytest.approx(jacobian.T @ residual(np.zeros(6)), abs=1e-4)
    assert np.linalg.matrix_rank(information, 1e-6) == 2 and not information[:3].any()


def levelled_by(prior_for, yaw_deg, up_map):
    """The up axis that a prior leads to, from a guess that is a few degrees off, in a frame tilted like `up_map`."""
    frame = Rotation.from_rotvec(lie.turn_between(np.array([0.0, 0, 1]), up_map))
    truth = frame * Rotation.from_euler("ZYX", (yaw_deg, 8, -5), degrees=True)
    T = np.eye(4)
    T[:3, :3] = (truth * Rotation.from_rotvec((0.05, -0.04, 0))).as_matrix()
    information, gradient = prior_for(truth.inv().apply(up_map), up_map, T).linearize(T, np.zeros(6))
    return np.linalg.solve(information + 800 * np.eye(6), -gradient)


@pytest.mark.parametrize("yaw_deg", [37, 90, 180, -120])
def test_the_rank_2_prior_gives_the_same_answer_at_any_yaw_and_the_diagonal_one_does_not(yaw_deg):
    up_map = unit(np.array([0.5, 0.0, 1.0]))

    def rank_2(up_body, up_map, _):
        return Rank2Prior(up_body, up_map, 0.035)

    def diagonal(up_body, up_map, T):
        return DiagonalPrior(up_body, up_map, 0.035, T)

    assert levelled_by(rank_2, yaw_deg, up_map) == pytest.approx(levelled_by(rank_2, 0, up_map), abs=1e-12)
    assert levelled_by(rank_2, 0, up_map)[3:5] == pytest.approx((-0.025, 0.02), abs=0.003)
    assert np.abs(levelled_by(diagonal, yaw_deg, up_map) - levelled_by(diagonal, 0, up_map)).max() > 1e-3
    level = np.array([0.0, 0, 1])
    assert levelled_by(diagonal, 0, level) == pytest.approx(levelled_by(rank_2, 0, level), abs=1e-3)


@seeded
@given(rngs, st.booleans())
def test_the_accelerometers_up_and_sigma_follow_their_definition(rng, adaptive):
    config = Config().imu_gravity_correction.update({"adaptive_sigma": adaptive})
    forces = rng.normal(size=(200, 3)) * 1.5 + (1, 0, G)
    passed = forces[np.abs(np.linalg.norm(forces, axis=1) - G) <= 2]
    directions = passed / np.linalg.norm(passed, axis=1, keepdims=True)
    dispersion = np.sqrt(np.mean(np.arccos(directions @ unit(directions.mean(axis=0))) ** 2))
    up = accelerometer_up(forces, config)
    assert 0 < len(passed) < len(forces)
    assert up.up_body == pytest.approx(unit(passed[-20:].mean(axis=0)))
    assert up.sigma_rad == pytest.approx(np.hypot(np.radians(2), dispersion * adaptive))
    assert accelerometer_up(3 * forces[:5] + (0, 0, G), config) is None


@seeded
@given(rngs, st.integers(1, 12))
def test_cholesky_and_inverse(rng, size):
    factor = rng.normal(size=(size, 2 * size)) * 10.0 ** rng.uniform(-4, 2, (size, 1))
    covariance = factor @ factor.T
    assert matrices.cholesky(covariance) == pytest.approx(np.linalg.cholesky(covariance), rel=1e-6, abs=1e-12)
    assert matrices.inverse(covariance) == pytest.approx(np.linalg.inv(covariance), rel=1e-5)
