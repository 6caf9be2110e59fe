"""The linear system against finite differences; and the solver's priors, stages and unobserved directions."""

import numpy as np
import pytest
from clouds import box, errors, moved, pose
from numpy.testing import assert_allclose, assert_array_equal

from mola_lo_py.geometry import lie
from mola_lo_py.registration.cell_map import CellMap
from mola_lo_py.registration.cells import SurfaceCells
from mola_lo_py.registration.cloud import Cloud
from mola_lo_py.registration.fit import fit_of
from mola_lo_py.registration.ndt_blend import NdtBlendMatcher
from mola_lo_py.registration.pairs import PAIRED, UNPAIRED, pending_pairs
from mola_lo_py.registration.solver import GaussianPrior, Solver
from mola_lo_py.registration.system import retimed, rms_movement
from mola_lo_py.threads import Threads

T_TRUE = pose((0.15, -0.1, 0.05), (0.5, -0.5, 2))
SOLVER = Solver(30, tolerance=1e-4, keep_pairs_within=1e-3)


class Logged(NdtBlendMatcher):
    """Notes its name whenever it is asked for pairs."""

    def __init__(self, name, log, until):
        model = planes(box(0))
        super().__init__(model.grids, model.shapes, 0.3, 0.0, 1.0, run_up_to_iteration=until)
        self.name, self.log = name, log

    def pair(self, *arguments):
        self.log.append(self.name)
        super().pair(*arguments)


def planes(points):
    cells = CellMap(SurfaceCells(has_viewpoint=False), 1.0, len(points))
    cells.insert(Cloud.of(points), np.eye(4), [0])
    return NdtBlendMatcher([cells.grid(0)], cells.shapes, 0.3, 0.04, 1.0)


def seen_from_truth(points):
    return Cloud.of(moved(np.linalg.inv(T_TRUE), points))


def flow(points, times, twist):
    return np.einsum("nij,nj->ni", lie.exp_along(twist, times)[:, :3], np.c_[points, np.ones(len(points))])


@pytest.mark.parametrize("sweep_s", [0.0, 0.1])
@pytest.mark.parametrize("rank", [1, 3])
def test_the_system_is_that_of_finite_differences(rank, sweep_s):
    rng, count, T = np.random.default_rng(0), 777, pose((1, 2, 3), (20, -30, 40))
    points, times = rng.normal(0, 5, (count, 3)), rng.uniform(-sweep_s, 0, count)
    pairs = pending_pairs(count, rank)
    pairs.states[:] = rng.choice((PAIRED, UNPAIRED), count, p=(0.8, 0.2))
    pairs.targets[:] = moved(T, points) + 0.05 * rng.standard_t(2, (count, 3))
    pairs.axes[:] = rng.normal(size=(count, 3 * rank))
    rows = np.flatnonzero(pairs.states == PAIRED)

    def residuals(x):
        offsets = moved(T @ lie.exp(x[:6]), flow(points, times, x[6:])) - pairs.targets
        return np.einsum("nij,nj->ni", pairs.axes.reshape(count, rank, 3), offsets)[rows]

    fit = fit_of(pairs, points, times, T, slack=0.02, inflation=4.0, cell_size=1.0)
    r = residuals(np.zeros(12))
    J = np.stack([(residuals(step) - residuals(-step)) / 2e-6 for step in 1e-6 * np.eye(12)], axis=2)
    costs = np.sum(r**2, axis=1)
    scales = 15 * np.sort(costs)[len(costs) // 2] + 0.02**2 * np.sum(pairs.axes[rows, :3] ** 2, axis=1)
    weights = (scales / (scales + costs)) ** 2
    variance = 4.0 * weights @ costs / (rank * weights.sum() - 6)
    assert_array_equal(fit.rows, rows)
    assert_allclose(fit.costs, costs)
    assert_allclose(fit.weights, weights)
    assert_allclose(fit.information, np.einsum("n,nri,nrj->ij", weights, J, J) / variance, rtol=1e-4, atol=1e-3)
    assert_allclose(fit.gradient, np.einsum("n,nri,nr->i", weights, J, r) / variance, rtol=1e-4, atol=1e-4)


def test_retiming_is_the_twist_s_flow():
    points, times, twist = box(0, 50), np.linspace(-0.1, 0, 50), np.array([1.0, -2, 0.5, 0.1, 0.2, -0.3])
    assert_allclose(retimed(points, times, twist), flow(points, times, twist), atol=1e-4)


def test_the_movement_of_a_step():
    points, times, rows = box(0, 50), np.linspace(-0.1, 0, 50), np.arange(5, 50, 2)
    step = np.random.default_rng(0).normal(0, 1e-5, 12)
    distances = np.linalg.norm(moved(lie.exp(step[:6]), flow(points, times, step[6:])) - points, axis=1)
    assert rms_movement(step, points, times, rows) == pytest.approx(np.sqrt(np.mean(distances[rows] ** 2)), rel=1e-3)


def test_a_pose_is_found_through_a_third_of_outliers():
    points = box(1, 3000)
    points[:1000] += np.array((0.1, 0.1, 0.12)) * np.random.default_rng(0).uniform(0.5, 2, (1000, 1))
    solution = SOLVER.solve([planes(box(0))], seen_from_truth(points), np.eye(4), 0.5)
    assert solution.converged
    assert np.less(errors(solution.T, T_TRUE), (0.005, 0.05)).all()
    assert (
        np.median(solution.fit.weights[solution.fit.rows < 1000])
        < 0.1
        < 0.8
        < np.median(solution.fit.weights[solution.fit.rows >= 1000])
    )
    assert_array_equal(solution.fit.rows, np.flatnonzero(solution.pairs.states == PAIRED))
    assert solution.fit.unobserved.size == 0


def test_a_wrong_deskewing_twist_is_found():
    twist, times = np.array([1.0, -0.5, 0, 0, 0, 0.3]), np.linspace(-0.1, 0, 3000)
    source = Cloud.of(flow(seen_from_truth(box(1, 3000)).points, times, -twist), times)
    solution = SOLVER.solve([planes(box(0))], source, np.eye(4), 0.5)
    assert_allclose(solution.twist, twist, atol=0.03)


def test_two_threads_give_the_same_bits():
    solvers = [Solver(30, 1e-4, 1e-3, threads=Threads(count)) for count in (1, 2)]
    one, two = (each.solve([planes(box(0))], seen_from_truth(box(1, 12_000)), np.eye(4), 0.5) for each in solvers)
    assert_array_equal(one.T, two.T)
    assert_array_equal(one.information, two.information)


def test_a_prior_as_strong_as_the_data_meets_it_halfway():
    matchers, source = [planes(box(0))], seen_from_truth(box(1, 3000))
    free = SOLVER.solve(matchers, source, np.eye(4), 0.5)
    shift = np.array([4e-4, -4e-4, 2e-4, 0, 0, 1e-4])
    prior = GaussianPrior(free.T @ lie.exp(shift), free.information)
    held = Solver(30, 1e-6, 1.0).solve(matchers, source, free.T, 0.01, [prior])
    assert_allclose(lie.log(lie.inverse(free.T) @ held.T), shift / 2, atol=4e-5)
    assert_allclose(held.information, held.fit.information + prior.information, atol=1e-2)


def test_a_prior_on_the_pose_alone_decides_what_a_corridor_leaves_open():
    class AlongX:
        def linearize(self, T, twist):
            jacobian = np.r_[T[0, :3], 0, 0, 0] / 0.5
            return np.outer(jacobian, jacobian), jacobian * (T[0, 3] - 0.7) / 0.5

    corridor = {"half_sizes": (15, 1.5, 1.5), "walls": (1, 2)}
    source = seen_from_truth(box(1, 3000, **corridor))
    solution = SOLVER.solve([planes(box(0, 12_000, **corridor))], source, np.eye(4), 0.5, [AlongX()])
    assert_allclose(solution.T[:3, 3], (0.7, *T_TRUE[1:3, 3]), atol=0.01)


@pytest.mark.parametrize(("walls", "free_axes"), [((2,), [0, 1, 5]), ((1, 2), [0]), ((0, 1, 2), [])])
def test_unobserved_directions_are_named_and_not_trusted(walls, free_axes):
    scene = {"half_sizes": (8.5, 2.5, 1.5), "walls": walls, "noise": 0.02}
    prior = GaussianPrior(np.eye(4), np.eye(12))
    fit = SOLVER.solve([planes(box(0, 12_000, **scene))], Cloud.of(box(1, 3000, **scene)), np.eye(4), 0.1, [prior]).fit
    basis = np.linalg.qr(np.c_[fit.unobserved, np.eye(6)])[0][:, : fit.unobserved.shape[1]]
    is_free = np.isin(np.arange(6), free_axes)
    assert_allclose(np.sum(basis**2, axis=1), is_free, atol=0.01)
    sigmas = np.sqrt(np.linalg.inv(fit.information[:6, :6]).diagonal())
    assert (sigmas[is_free] > 1).all()
    assert (sigmas[~is_free] < 0.2).all()


def test_a_small_end_wall_is_a_weak_direction_with_its_witnesses():
    def corridor(seed, count, on_end_wall):
        end = box(seed, on_end_wall, (15.5, 0.4, 0.4), walls=(0,))
        return np.r_[box(seed, count, (12, 1.5, 1.5), walls=(1, 2)), end]

    fit = SOLVER.solve([planes(corridor(0, 12_000, 400))], Cloud.of(corridor(1, 3000, 25)), np.eye(4), 0.1).fit
    along = np.abs(fit.weak[0]).argmax()
    assert abs(fit.weak[0, along]) == pytest.approx(1, abs=0.01)
    assert fit.witnesses[along] == pytest.approx(fit.weights[fit.rows >= 3000].sum(), rel=0.05)
    assert fit.witnesses[along] > 15
    assert fit.least_witnesses == fit.witnesses.min()


def test_without_pairs_the_guess_stays():
    guess = pose((100, 0, 0))
    solution = SOLVER.solve([planes(box(0))], Cloud.of(box(1, 500)), guess, 0.5)
    assert not solution.converged
    assert not solution.fit.is_usable
    assert_array_equal(solution.T, guess)


@pytest.mark.parametrize(
    ("limits", "first_turns", "converged"),
    [((2, 3, 0), "aabc", True), ((12, 0), "a", True), ((99, 0), "aaaa", True), ((2,), "aa", False)],
)
def test_matchers_take_turns_by_iteration(limits, first_turns, converged):
    log = []
    matchers = [Logged(name, log, until) for name, until in zip("abc", limits, strict=False)]
    solution = Solver(30, 1e-3, 0.0).solve(matchers, seen_from_truth(box(1, 1000)), np.eye(4), 0.5)
    assert "".join(log).startswith(first_turns)
    assert log.count("a") == min(limits[0], solution.iterations)
    assert log[-1] == ("a" if limits[0] == 99 else matchers[-1].name)
    assert solution.converged == converged
