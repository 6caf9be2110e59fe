"""Finding the pose of one scan from a rough belief, and making sure that no other pose explains it as well."""

import math
from collections.abc import Generator
from dataclasses import dataclass, replace

import numpy as np

from mola_lo_py.geometry import Array, lie
from mola_lo_py.mapping.audit import Auditor
from mola_lo_py.mapping.belief import Belief
from mola_lo_py.mapping.normals import balanced_rows, commonest_near, surface_normals
from mola_lo_py.mapping.voting import Region, best_poses
from mola_lo_py.registration.cloud import Cloud
from mola_lo_py.registration.solver import Solution, Solver
from mola_lo_py.registration.thinning import thin

NO_MAP = "the map has nothing here"
NO_FIT = "the scan does not fit the map near this pose"
AMBIGUOUS = "the scene looks alike from several poses"

_LEAST_SHARES = np.array((0.6, 0.6, 0.75))
_STRICTER, _STRICTER_AFTER = 0.08, 5
_LEAST_COVERAGE, _DOUBT = 0.25, 8
_GATE_SIGMAS = 3.5
_CLEAR_ODDS, _VETO_ODDS = 2.0, 1.3
_CANDIDATES, _RIVALS = 4, 6
_LIFT_M = 2.5
_WEAK_SHARE, _SLIDE_M, _FARTHEST_SLIDE_M = 0.1, 0.15, 6.0
_EVERYWHERE = Region(math.inf, 0.0, math.pi)
_SURE_M = 1.0  # A belief this tight came from the map: its tilt is right, and far-off poses are no rivals.
_SAME_M, _SAME_RAD = 0.3, math.radians(2.0)
_POINTS_PER_KIND, _VOTERS, _FINISHING_POINTS = 150, 300, 4000
_GROUND_RADIUS_M = 20.0
_MOST_ITERATIONS = 15

Steps = Generator[None, None, Solution | str]


@dataclass(frozen=True)
class _Candidate:
    solution: Solution
    scores: Array


@dataclass
class History:
    """What the searches around one belief have learnt, so that trying often does not end in a lock by chance."""

    failures: int = 0
    T_map_local_better: Array | None = None
    """A pose that the belief rules out, but that fitted better than its own best."""


class Search:
    def __init__(self, auditor: Auditor, solver: Solver, belief: Belief, history: History) -> None:
        self._history = history
        self._auditor, self._map, self._up_base = auditor, auditor.prior_map, auditor.up_base
        self._solver = replace(solver, max_iterations=_MOST_ITERATIONS, tolerance=0.02, keep_pairs_within=0.1)
        self._belief = belief.widened(_SAME_M, _SAME_RAD)
        self._source = auditor.cloud
        self._candidates: list[_Candidate] = []

    def steps(self) -> Steps:
        """Yields after each few milliseconds of work. Returns the pose, or why there is none."""
        belief, T_guess = self._belief, self._belief.T_map_base
        surroundings = self._map.points_near(T_guess[:3, 3], _GROUND_RADIUS_M, 5000)
        if len(surroundings) < 100:
            return NO_MAP
        self._map.approach(T_guess[:3, 3], all_at_once=True)
        self._source = self._auditor.cloud.take(balanced_rows(self._auditor.normals, _POINTS_PER_KIND))
        yield
        is_rough = belief.sigma_m > _SURE_M
        region = Region(
            _GATE_SIGMAS * belief.sigma_m, min(_GATE_SIGMAS * belief.sigma_m, _LIFT_M), _GATE_SIGMAS * belief.sigma_rad
        )
        yield from self._try([T_guess])
        for T_start in [T_guess, *(self._levelled(T_guess, surroundings) if is_rough else [])]:
            yield from self._try(self._voted(T_start, region, _CANDIDATES if is_rough else 2))
        if best := self._best():
            yield
            stiffnesses, axes = np.linalg.eigh(best.solution.fit.information[:3, :3])
            if stiffnesses[0] < _WEAK_SHARE * stiffnesses[2] and best.scores.mean() > 0:
                reach_m = min(2 * region.shift_m, _FARTHEST_SLIDE_M)
                yield from self._try(self._slid(best.solution.T, axes[:, 0], reach_m), _SLIDE_M)
        if best := self._best():  # A few points find the place, but may leave it some centimetres off.
            yield from self._try([best.solution.T, T_guess], _SLIDE_M, self._auditor.cloud.at_most(_FINISHING_POINTS))
        if (best := self._best()) is None:
            return NO_FIT
        audit = self._auditor.audit(best.solution)
        least_shares = _LEAST_SHARES + _STRICTER * (is_rough and self._history.failures >= _STRICTER_AFTER)
        if (audit.shares(-_DOUBT) < least_shares).any() or audit.coverage < _LEAST_COVERAGE:
            return NO_FIT
        if (audit.shares(_DOUBT) < least_shares).any():
            return AMBIGUOUS
        if is_rough:
            yield from self._try(self._voted(best.solution.T, _EVERYWHERE, _RIVALS))
        if self._history.T_map_local_better is not None:
            yield from self._try([self._history.T_map_local_better @ belief.T_local_base])
        return self._objection_to(best) or best.solution

    def _best(self) -> _Candidate | None:
        return max(filter(self._is_plausible, self._candidates), key=lambda each: each.scores.sum(), default=None)

    def _objection_to(self, best: _Candidate) -> str | None:
        for rival in self._candidates:
            if not _are_same(rival.solution.T, best.solution.T):
                gains = best.scores - rival.scores
                wins, losses = ((sign * gains).clip(0).sum() + _DOUBT for sign in (1, -1))
                if losses > _VETO_ODDS * wins:
                    self._history.T_map_local_better = rival.solution.T @ lie.inverse(self._belief.T_local_base)
                    x, y, z = rival.solution.T[:3, 3]
                    return f"the scan fits the map better elsewhere, at x {x:.1f}, y {y:.1f}, z {z:.1f}"
                # The belief decides between equals only if it rules one of them out.
                if wins < _CLEAR_ODDS * losses and self._is_plausible(rival):
                    return AMBIGUOUS
        return None

    def _is_plausible(self, candidate: _Candidate) -> bool:
        return self._belief.sigmas_to(candidate.solution.T) < _GATE_SIGMAS

    def _voted(self, T_map_base: Array, region: Region, count: int) -> list[Array]:
        voters, up_map = self._source.at_most(_VOTERS).points, T_map_base[:3, :3] @ self._up_base
        return best_poses(self._map, voters, T_map_base, up_map, region, count)

    def _slid(self, T_map_base: Array, axis: Array, reach_m: float) -> list[Array]:
        """The best other places along an axis that few points tell, where votes are too coarse to be trusted."""
        auditor = self._auditor
        is_facing = np.abs(auditor.normals @ axis) > 0.5
        kinds = (auditor.cloud.take(np.flatnonzero(rows)) for rows in (is_facing, ~auditor.normals.any(axis=1)))
        few = [replace(auditor, cloud=cloud.at_most(_POINTS_PER_KIND)) for cloud in kinds]
        shifts = np.arange(-reach_m, reach_m, _SLIDE_M)
        poses = [T_map_base @ lie.exp(np.append(shift * axis, np.zeros(3))) for shift in shifts]
        scores = np.array([sum(each.scores(T).sum() for each in few) for T in poses], dtype=float)
        best = scores.argmax()
        scores[np.abs(shifts - shifts[best]) < 2 * _SAME_M] = -np.inf
        return [poses[best], poses[scores.argmax()]]

    def _try(
        self, starts: list[Array], slack_m: float = 0.5, source: Cloud | None = None
    ) -> Generator[None, None, None]:
        for T_start in starts:
            yield
            loose = Belief(T_start, np.eye(4), np.zeros((6, 6))).widened(2.0, 0.3)
            solution = self._solver.solve(
                self._map.matchers(), source or self._source, T_start, slack_m, [loose.prior()]
            )
            if solution.fit.is_usable and not any(
                _are_same(solution.T, each.solution.T, 0.1) for each in self._candidates
            ):
                self._candidates.append(_Candidate(solution, self._auditor.scores(solution.T)))

    def _levelled(self, T_map_base: Array, surroundings: Array) -> list[Array]:
        """The pose, turned so that the scan's floor is parallel to the map's, if it was not."""
        up_map, rotation = T_map_base[:3, :3] @ self._up_base, T_map_base[:3, :3]
        floor_map = commonest_near(up_map, surface_normals(surroundings[thin(surroundings, 0.3, 0.0, math.inf)]))
        turn = lie.turn_between(commonest_near(up_map, self._auditor.normals @ rotation.T), floor_map)
        T_levelled = T_map_base.copy()
        T_levelled[:3, :3] = lie.exp_rotation(turn) @ rotation
        return [T_levelled] if math.hypot(*turn) > _SAME_RAD else []


def _are_same(T_a: Array, T_b: Array, share: float = 1.0) -> bool:
    error = lie.log(lie.inverse(T_a) @ T_b)
    return math.hypot(*error[:3]) < share * _SAME_M and math.hypot(*error[3:]) < share * _SAME_RAD
