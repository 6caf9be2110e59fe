"""The simulator's truth, and the IMU that follows from it."""

import numpy as np
import pytest
from scipy.integrate import cumulative_trapezoid
from scipy.spatial.transform import Rotation

from mola_lo_py import InputError
from mola_lo_py.simulation import START_NS, Scenario, Simulation
from mola_lo_py.simulation.scenario import WORLDS

GRAVITY = 9.80665
NO_NOISE = {"accelerometer_noise": 0, "gyroscope_noise": 0}
PERFECT = {**NO_NOISE, "accelerometer_bias": 0, "gyroscope_bias": 0}


def readings(simulation):
    return tuple(map(np.array, zip(*simulation.imu(), strict=True)))


def stamps(first_s, last_s, count=200):
    return START_NS + np.linspace(first_s * 1e9, last_s * 1e9, count).astype(int)


def speeds(simulation, *span):
    return np.linalg.norm(simulation.twist(stamps(*span))[:, :3], axis=1)


@pytest.mark.parametrize(
    ("world", "motion"),
    [("street", "car"), ("warehouse", "robot"), ("room", "handheld"), ("open", "legged"), ("street", "drone")],
)
def test_dead_reckoning_a_perfect_imu_follows_the_truth(world, motion):
    options = {"turn_rate_deg_s": 450, "imu_rate_hz": 1000, "rig_rpy_deg": (170, 20, 5), "rest_s": 0.2}
    simulation = Simulation(Scenario(world, motion, duration_s=4, **options, **PERFECT))
    stamps_ns, forces, rates = readings(simulation)
    truth = simulation.T_world_base(stamps_ns) @ simulation.T_base_imu
    attitudes = [truth[0, :3, :3]]
    for step in Rotation.from_rotvec((rates[1:] + rates[:-1]) / 2 * 1e-3).as_matrix():
        attitudes.append(attitudes[-1] @ step)
    accelerations = np.einsum("nij,nj->ni", attitudes, forces) - [0, 0, GRAVITY]
    velocities = cumulative_trapezoid(accelerations, dx=1e-3, axis=0, initial=0)
    positions = truth[0, :3, 3] + cumulative_trapezoid(velocities, dx=1e-3, axis=0, initial=0)
    assert simulation.length_m > 1.5
    np.testing.assert_allclose(attitudes, truth[:, :3, :3], atol=1e-4)
    np.testing.assert_allclose(positions, truth[:, :3, 3], atol=2e-3)


def test_twist_is_the_derivative_of_the_pose_in_the_body_frame():
    simulation = Simulation(Scenario("room", turn_rate_deg_s=300))
    at = stamps(0, 20)
    rate = (simulation.T_world_base(at + 10_000) - simulation.T_world_base(at - 10_000)) / 2e-5
    body = np.linalg.inv(simulation.T_world_base(at)) @ rate
    expected = np.column_stack([body[:, :3, 3], body[:, 2, 1], body[:, 0, 2], body[:, 1, 0]])
    np.testing.assert_allclose(simulation.twist(at), expected, atol=1e-4)


@pytest.mark.parametrize("rate_hz", [10, 200, 1000])
def test_imu_noise_has_the_stated_density(rate_hz):
    simulation = Simulation(Scenario("corridor", speed=0, imu_rate_hz=rate_hz, duration_s=5000 / rate_hz))
    stamps_ns, forces, rates = readings(simulation)
    up = (simulation.T_world_base(START_NS) @ simulation.T_base_imu)[2, :3]
    noise = np.hstack([forces - GRAVITY * up, rates]) - simulation.imu_bias(stamps_ns)
    noise /= np.repeat([4e-3, 3e-4], 3) * np.sqrt(rate_hz)
    assert set(np.diff(stamps_ns)) == {10**9 // rate_hz}
    np.testing.assert_allclose(noise.T @ noise / len(noise), np.eye(6), atol=0.08)


def test_biases_start_at_their_length_and_wander():
    simulation = Simulation(Scenario("corridor", speed=0, imu_rate_hz=1, duration_s=600, **NO_NOISE))
    _, forces, rates = readings(simulation)
    up = (simulation.T_world_base(START_NS) @ simulation.T_base_imu)[2, :3]
    for bias, length in ((forces - GRAVITY * up, 0.05), (rates, 4e-3)):
        assert np.linalg.norm(bias[0]) == pytest.approx(length, rel=1e-3)
        assert 0.1 * length < np.ptp(bias, axis=0).min() < length
        assert np.abs(np.diff(bias, axis=0)).max() < 0.03 * length


@pytest.mark.parametrize("motion", ["car", "robot", "handheld", "legged", "drone"])
def test_a_rest_is_perfectly_still_and_ends(motion):
    simulation = Simulation(Scenario("open", motion, rest_s=2))
    assert np.ptp(simulation.T_world_base(stamps(0, 2)), axis=0).max() < 1e-12
    assert speeds(simulation, 6, 8).min() > 0.5


@pytest.mark.parametrize(("start", "cruise"), [(35, 35), (0, 10), (20, 5)])
def test_the_run_opens_at_the_start_speed_and_reaches_the_cruising_speed(start, cruise):
    simulation = Simulation(Scenario("motorway", speed=cruise, start_speed=start, speed_variation=0))
    opening = speeds(simulation, 0, 0.1, 2)
    assert opening[0] == pytest.approx(start, abs=0.05)
    assert (opening[1] - opening[0]) / 0.1 == pytest.approx(2 * np.sign(cruise - start), abs=0.2)
    np.testing.assert_allclose(speeds(simulation, 12, 20), cruise, rtol=0.01)


def test_stop_and_go_stops_again_and_again():
    speed = speeds(Simulation(Scenario(stop_every_s=2, speed=6, duration_s=40)), 0, 40)
    assert np.sum(np.diff((speed < 1e-6).astype(int)) == 1) >= 3
    assert speed.max() > 5


def test_circling_never_stops_accelerating():
    simulation = Simulation(Scenario("street", circle_radius_m=25, speed=10, speed_variation=0, duration_s=40))
    twist = simulation.twist(stamps(0, 40))
    np.testing.assert_allclose(twist[:, 0] * twist[:, 5], 10**2 / 25, rtol=0.05)


@pytest.mark.parametrize("seed", range(3))
def test_a_handheld_swing_peaks_at_the_rate_asked_for(seed):
    simulation = Simulation(Scenario("hallway", "handheld", turn_rate_deg_s=450, seed=seed))
    rates = np.linalg.norm(simulation.twist(stamps(0, 20, 2000))[:, 3:], axis=1)
    assert 440 < np.degrees(rates.max()) < 500


def test_a_trot_has_short_shocks():
    _, forces, _ = readings(Simulation(Scenario("hallway", "legged", duration_s=5, **PERFECT)))
    shock = np.linalg.norm(forces, axis=1) > 1.7 * GRAVITY
    assert 16 <= np.sum(np.diff(shock.astype(int)) == 1) <= 22
    assert shock.mean() < 0.2


@pytest.mark.parametrize("world", WORLDS)
def test_the_heading_varies_with_the_seed(world):
    starts = [Simulation(Scenario(world, seed=seed)).T_world_base(START_NS) for seed in range(6)]
    assert np.ptp([np.arctan2(T[1, 0], T[0, 0]) % (np.pi / 2) for T in starts]) > 0.4


def test_an_hour_of_motorway_ends_far_away_and_as_smooth_as_it_began():
    simulation = Simulation(Scenario("motorway", duration_s=3600, columns=128, imu_rate_hz=5, **PERFECT))
    first, last = simulation.T_world_base([simulation.start_ns, simulation.end_ns])
    _, forces, _ = readings(simulation)
    assert np.linalg.norm((last - first)[:3, 3]) > 50_000
    assert np.abs(np.linalg.norm(forces, axis=1) - GRAVITY).max() < 5
    assert len(simulation.scan(simulation.num_scans - 1).points) > 5000


def test_there_is_no_truth_for_a_stamp_on_another_clock():
    with pytest.raises(InputError, match="outside the simulated run"):
        Simulation(Scenario()).T_world_base(0)
