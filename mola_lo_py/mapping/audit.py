"""Whether a scan at some pose really agrees with the map.

A small residual proves nothing: floors fit everywhere, and one corridor's walls fit the next one's. The points that
count are those that would not lie on the map from a step away, and each direction of travel is judged by its own.
"""

from dataclasses import dataclass

import numpy as np

from mola_lo_py.geometry import Array, lie
from mola_lo_py.mapping.occupancy import are_touching, rays_meet
from mola_lo_py.mapping.prior_map import PriorMap
from mola_lo_py.registration.cloud import Cloud
from mola_lo_py.registration.pairs import PAIRED, pending_pairs
from mola_lo_py.registration.solver import Solution
from mola_lo_py.registration.system import mark_moved

_TOLERANCE_M, _TOLERANCE_RAD = 0.06, 0.003
_TOUCHING_M = 0.05
_STEP_M = 0.6
_ROUGH_WEIGHT = 0.5
_PARALLEL = 0.05  # A step along such a surface stays on it, and need not be tried.


@dataclass(frozen=True)
class Audit:
    """(3,) counts: of the points that tell the position along each of two level axes, and then of all points."""

    agreeing: Array
    """They lie on the map."""
    contradicting: Array
    """They do not, though the map has something along their ray."""
    unmapped: Array

    def shares(self, doubt: float) -> Array:
        """The share that agrees in each count, with `doubt` more points against it or, if negative, for it."""
        shares: Array = (self.agreeing - min(doubt, 0)) / (self.agreeing + self.contradicting + abs(doubt))
        return shares

    @property
    def coverage(self) -> float:
        """The share of all telling points that agrees."""
        counts = self.agreeing + self.contradicting + self.unmapped
        return float(self.agreeing[:2].sum() / max(counts[:2].sum(), 1))


@dataclass(frozen=True)
class Auditor:
    prior_map: PriorMap
    cloud: Cloud
    """In the base frame."""
    normals: Array
    T_base_lidar: Array
    up_base: Array

    def verdicts(self, T_map_base: Array) -> Array:
        """For each point: 1 if it agrees, -1 if it contradicts, and 0 if the map has no say."""
        on_map = self._lie_on_map(np.arange(len(self.cloud)), T_map_base)
        others = lie.transform_points(T_map_base, self.cloud.points[~on_map])
        verdicts = on_map.astype(np.int64)
        verdicts[~on_map] -= rays_meet(
            *self.prior_map.occupancy, tuple((T_map_base @ self.T_base_lidar)[:3, 3]), others
        )
        return verdicts

    def scores(self, T_map_base: Array) -> Array:
        """For ranking poses. Contradicting counts double, or it would pay to push what is unmapped onto the map."""
        verdicts = self.verdicts(T_map_base)
        return np.where(verdicts < 0, -2, verdicts)

    def audit(self, solution: Solution) -> Audit:
        verdicts, is_rough = self.verdicts(solution.T), ~self.normals.any(axis=1)
        weights: list[Array] = []
        level = np.linalg.svd(self.up_base[None])[2][1:]
        for axis in np.linalg.eigh(level @ solution.fit.information[:3, :3] @ level.T)[1].T @ level:
            # Off the map, a point's own surface says which axis it tells of: a lorry's side tells no progress.
            telling = np.where(verdicts > 0, 1.0, np.where(is_rough, _ROUGH_WEIGHT, (self.normals @ axis) ** 2))
            telling[(verdicts > 0) & ~is_rough & (np.abs(self.normals @ axis) < _PARALLEL)] = 0.0
            for step in (-_STEP_M, _STEP_M):
                rows = np.flatnonzero((verdicts > 0) & (telling > 0))
                telling[rows] = ~self._lie_on_map(rows, solution.T @ lie.exp(np.append(step * axis, np.zeros(3))))
            weights.append(telling)
        contradicting, unmapped, agreeing = np.transpose(
            [np.bincount(verdicts + 1, each, 3) for each in (*weights, None)]
        )
        return Audit(agreeing, contradicting, unmapped)

    def _lie_on_map(self, rows: Array, T_map_base: Array) -> Array:
        """Next to one of its points, or on one of its surfaces, which also span the gaps between its points."""
        points_map = lie.transform_points(T_map_base, self.cloud.points[rows])
        on_map: Array = are_touching(*self.prior_map.occupancy, points_map, _TOUCHING_M)
        others, matcher = self.cloud.take(rows[~on_map]), self.prior_map.matchers(levels=3)[-1]
        pairs = pending_pairs(len(others), matcher.rank)
        mark_moved(pairs, others.points, T_map_base, 0.0)
        matcher.pair(pairs, others, T_map_base, self.prior_map.threads)
        stiffest = pairs.axes[:, :3]
        tolerances = _TOLERANCE_M + _TOLERANCE_RAD * np.sqrt(_dots(others.points, others.points))
        is_near = _dots(pairs.queries - pairs.targets, stiffest) ** 2 < tolerances**2 * _dots(stiffest, stiffest)
        on_map[~on_map] = (pairs.states == PAIRED) & is_near
        return on_map


def _dots(a: Array, b: Array) -> Array:
    products: Array = np.einsum("ij,ij->i", a, b)
    return products
