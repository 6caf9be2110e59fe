"""The two things that the localiser does with scans: look for the pose, and hold on to it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from mola_lo_py.config import RegistrationConfig
from mola_lo_py.geometry import Array
from mola_lo_py.mapping.audit import Auditor
from mola_lo_py.mapping.belief import Belief
from mola_lo_py.mapping.normals import surface_normals
from mola_lo_py.mapping.placement import Placement
from mola_lo_py.mapping.prior_map import NEIGHBORS, REACH_M, PriorMap
from mola_lo_py.mapping.search import NO_MAP, History, Search, Steps
from mola_lo_py.odometry import LidarOdometry
from mola_lo_py.registration import methods
from mola_lo_py.registration.cloud import Cloud
from mola_lo_py.registration.fit import LEAST_PAIRS
from mola_lo_py.registration.solver import Solver

_FEWEST_POINTS, _MOST_POINTS, _ENOUGH_WITNESSES = 800, 2400, 30.0
_AUDITED_POINTS = 1200
_SCANS_A_CORRECTION, _SCANS_AN_AUDIT = 2, 6
_AGREEMENT_TO_HOLD, _COVERAGE_TO_HOLD, _BENEFIT_OF_DOUBT = 0.3, 0.15, 15
_SIGMA_TO_HOLD_M = 0.3
_AFTER_A_SLIP = 3.0, math.radians(10.0)
_STEPS_A_SCAN = 5
_FIRST_PAUSE_NS, _LONGEST_PAUSE_NS_A_STEP = 100_000_000, 300_000_000


@dataclass(frozen=True)
class Tools:
    map: PriorMap
    config: RegistrationConfig
    solver: Solver

    def cloud(self, odometry: LidarOdometry) -> Cloud | None:
        """The last scan, as far out as the map is ready."""
        if (scan := odometry.registered_scan()) is None:
            return None
        points = scan[0][np.einsum("ij,ij->i", scan[0], scan[0]) < REACH_M**2]
        if len(points) < LEAST_PAIRS:
            return None
        return methods.with_covariances(Cloud.of(points), self.config, NEIGHBORS, self.solver.threads)

    def auditor(self, cloud: Cloud, placement: Placement) -> Auditor:
        return Auditor(self.map, cloud, surface_normals(cloud.points), placement.T_base_lidar, placement.up_base)


class Searching:
    """A search is of one scan, but is spread over the next few, so that none of them is held up for long."""

    def __init__(self, tools: Tools, belief: Belief, reason: str, was_localized: bool = False) -> None:
        self.belief, self.reason, self.was_localized = belief, reason, was_localized
        self._tools = tools
        self._steps: Steps | None = None
        self._history = History()
        self._belief_then, self._steps_taken = belief, 0
        self._next_ns, self._pause_ns = -math.inf, _FIRST_PAUSE_NS

    def move(self, T_local_base: Array, step_covariance: Array) -> None:
        self.belief = self.belief.moved(T_local_base, step_covariance)

    def aim_at(self, T_map_local: Array) -> None:
        """Change the belief's pose, and look there as soon as the search under way has ended."""
        self.belief = replace(self.belief, T_map_local=T_map_local)
        self._next_ns, self._pause_ns = -math.inf, _FIRST_PAUSE_NS

    def see(self, odometry: LidarOdometry, placement: Placement, stamp_ns: int) -> "Searching | Holding":
        if self._steps is None:
            if stamp_ns < self._next_ns or (cloud := self._tools.cloud(odometry)) is None:
                return self
            # Now and then it looks farther, since it may be the odometry that went wrong, and not the map.
            looks_far = self.was_localized and self._history.failures % 4 == 1
            belief = self.belief.widened(*_AFTER_A_SLIP) if looks_far else self.belief
            auditor = self._tools.auditor(cloud, placement)
            self._steps = Search(auditor, self._tools.solver, belief, self._history).steps()
            self._belief_then, self._steps_taken = self.belief, 0
        try:
            for _ in range(_STEPS_A_SCAN):
                self._steps_taken += 1
                next(self._steps)
            return self
        except StopIteration as end:
            outcome, self._steps = end.value, None
        if isinstance(outcome, str):
            self._history.failures += outcome != NO_MAP
            # Pauses grow with the work that a search took, which keeps the mean cost of a scan low.
            self.reason, self._next_ns = outcome, stamp_ns + self._pause_ns
            self._pause_ns = min(2 * self._pause_ns, self._steps_taken * _LONGEST_PAUSE_NS_A_STEP)
            return self
        found = self._belief_then.corrected(outcome).moved(placement.T_local_base, np.zeros((6, 6)))
        phase = Holding(self._tools, found.widened(0.2, 0.005)).see(odometry, placement, stamp_ns)
        return phase if isinstance(phase, Holding) else self


class Holding:
    """Odometry is good for longer than a scan, so only some scans correct the pose, and fewer are audited."""

    def __init__(self, tools: Tools, belief: Belief) -> None:
        self.belief = belief
        self.agreement = 0.0
        self._tools = tools
        self._audited = belief
        """The last belief that passed an audit, moved on by odometry alone."""
        self._next_correction = self._next_audit = self._scans = 0
        self._source_points = _MOST_POINTS

    def move(self, T_local_base: Array, step_covariance: Array) -> None:
        self.belief, self._audited = (
            each.moved(T_local_base, step_covariance) for each in (self.belief, self._audited)
        )

    def see(self, odometry: LidarOdometry, placement: Placement, stamp_ns: int) -> "Searching | Holding":
        self._tools.map.approach(self.belief.T_map_base[:3, 3])
        self._scans += 1
        if self._scans >= self._next_correction and (cloud := self._tools.cloud(odometry)):
            self._next_correction = self._scans + _SCANS_A_CORRECTION
            if reason := self._correct(cloud, placement):
                return Searching(self._tools, self._audited, reason, was_localized=True)
        if self.belief.sigma_m > _SIGMA_TO_HOLD_M:
            return Searching(self._tools, self.belief, "the scans no longer tell the position", was_localized=True)
        return self

    def _correct(self, cloud: Cloud, placement: Placement) -> str | None:
        """Returns the reason to let go, if there is one."""
        belief, source = self.belief, cloud.at_most(self._source_points)
        slack = math.sqrt(belief.sigma_m**2 + belief.sigma_rad**2 * source.mean_square_lever())
        matchers = self._tools.map.matchers(levels=3)
        solution = self._tools.solver.solve(matchers, source, belief.T_map_base, slack, [belief.prior()])
        if not solution.fit.is_usable:
            return "the map ends here"
        self.belief = belief.corrected(solution)
        wanted = len(source) * _ENOUGH_WITNESSES / (solution.fit.least_witnesses + 1.0)
        self._source_points = round(min(max(wanted, _FEWEST_POINTS), _MOST_POINTS))
        if self._scans >= self._next_audit or belief.sigmas_to(solution.T) > 4.0:
            audit = self._tools.auditor(cloud.at_most(_AUDITED_POINTS), placement).audit(solution)
            self._next_audit = self._scans + _SCANS_AN_AUDIT
            self.agreement = float(audit.shares(-_BENEFIT_OF_DOUBT).min())
            if audit.coverage < _COVERAGE_TO_HOLD or self.agreement < _AGREEMENT_TO_HOLD:
                return "the map ends here, or no longer fits"
            self._audited = self.belief
        return None
