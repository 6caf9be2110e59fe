"""The one transform that ties the local map to `odom`, and estimates expressed through it."""

import math
from dataclasses import replace

import numpy as np

from mola_lo_py.estimate import Estimate
from mola_lo_py.estimation.state import POSE, TWIST
from mola_lo_py.estimation.tracker import Step
from mola_lo_py.geometry import Array, lie

_FAILURE_M, _FAILURE_RAD = 0.1, math.radians(1.0)
_Z = np.array((0.0, 0.0, 1.0))
_PLANAR = np.array((1.0, 1.0, 0.0, 0.0, 0.0, 1.0))


class OdomFrame:
    """The map's frame is the first lidar pose. Until `settle`, odom is provisionally the first pose of the base."""

    def __init__(self, T_base_lidar: Array, planar: bool) -> None:
        self.T_odom_map = T_base_lidar
        self.is_settled = False
        self._T_lidar_base, self._base_from_lidar = lie.inverse(T_base_lidar), lie.adjoint(T_base_lidar)
        self._T_odom_provisional = np.eye(4)
        self._planar = planar
        self._up_odom: Array | None = None

    def settle(self, up_map: Array | None) -> None:
        """Fix odom: level, with the first pose's position and heading. With no vertical it stays the first pose."""
        self.is_settled = True
        if up_map is None:
            return
        up = self.T_odom_map[:3, :3] @ up_map
        # With the base's x axis vertical there is no heading, and its z axis serves.
        left = np.cross(up, (1.0, 0.0, 0.0) if abs(up[0]) < 0.999 else (0.0, 0.0, -up[0]))
        left /= np.linalg.norm(left)
        self._T_odom_provisional[:3, :3] = np.cross(left, up), left, up
        self.T_odom_map, self._up_odom = self._T_odom_provisional @ self.T_odom_map, _Z

    def tilt(self, up_map: Array) -> Array:
        """The rotation vector, in odom, that would make it level."""
        up = self.T_odom_map[:3, :3] @ up_map
        if self._up_odom is None:
            self._up_odom = up  # The IMU came too late to make odom level, but can keep it from tilting further.
        return lie.turn_between(up, self._up_odom)

    def turn(self, rotation: Array, T_map_lidar: Array) -> None:
        """Turn the map about the base's present position, which therefore does not jump."""
        correction, position = np.eye(4), (self.T_odom_map @ T_map_lidar @ self._T_lidar_base)[:3, 3]
        correction[:3, :3] = lie.exp_rotation(rotation)
        correction[:3, 3] = position - correction[:3, :3] @ position
        self.T_odom_map = lie.orthonormalized(correction @ self.T_odom_map)

    def estimate(self, step: Step) -> Estimate:
        state = step.state
        pose = self.T_odom_map @ state.T_map_lidar @ self._T_lidar_base
        covariance = lie.carried(lie.both_rotated(pose) @ self._base_from_lidar, state.covariance[POSE, POSE])
        twist_covariance = state.covariance[TWIST, TWIST] + np.diag(step.twist_lag_variance)
        estimate = Estimate(
            state.stamp_ns,
            pose,
            covariance,
            self._base_from_lidar @ state.twist,
            lie.carried(self._base_from_lidar, twist_covariance),
            _failure_probability(covariance),
            step.status if self.is_settled else "initializing",
        )
        return _flattened(estimate) if self._planar and self.is_settled else estimate

    def finalized(self, estimate: Estimate) -> Estimate:
        if estimate.status != "initializing":
            return estimate
        covariance = lie.carried(lie.both_rotated(self._T_odom_provisional), estimate.covariance)
        estimate = replace(estimate, pose=self._T_odom_provisional @ estimate.pose, covariance=covariance)
        return _flattened(estimate) if self._planar else estimate


def _failure_probability(covariance: Array) -> float:
    """The chance, if the covariance is right, that a step is wrong by 10 cm or 1 degree."""
    variances = covariance.diagonal()
    right_m, right_rad = (
        math.erf(limit / math.sqrt(2 * 2 * variance))
        for limit, variance in ((_FAILURE_M, variances[:3].sum()), (_FAILURE_RAD, variances[3:].sum()))
    )
    return 1.0 - right_m * right_rad


def _flattened(estimate: Estimate) -> Estimate:
    """The pose's shadow on the floor, with twist and covariance in the axes of that."""
    pose = lie.exp(np.array((0, 0, 0, 0, 0, math.atan2(estimate.pose[1, 0], estimate.pose[0, 0]))))
    pose[:2, 3] = estimate.pose[:2, 3]
    to_flat = lie.both_rotated(lie.inverse(pose) @ estimate.pose)
    twist_covariance = lie.carried(to_flat, estimate.twist_covariance)
    return replace(estimate, pose=pose, twist=_PLANAR * (to_flat @ estimate.twist), twist_covariance=twist_covariance)
