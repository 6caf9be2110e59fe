"""The one transform that ties the local map to `odom`, and estimates expressed through it."""

import math
from dataclasses import replace

import numpy as np

from mola_lo_py.estimate import Estimate
from mola_lo_py.estimation.standstill import Standstill
from mola_lo_py.estimation.tracker import Step
from mola_lo_py.geometry import Array, lie

_JUMP_M, _JUMP_RAD = 0.05, math.radians(0.5)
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
        self._standstill = Standstill()
        self._turn: Array | None = None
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
        correction, position = np.eye(4), self._pose(T_map_lidar)[:3, 3]
        correction[:3, :3] = lie.exp_rotation(rotation)
        correction[:3, 3] = position - correction[:3, :3] @ position
        self.T_odom_map, self._turn = lie.orthonormalized(correction @ self.T_odom_map), rotation

    def follow(self, step: Step) -> None:
        """If the map shows that coasting went astray, move the map: odom keeps the error rather than jump."""
        self._standstill.follow(step.state.stamp_ns, step.state.T_map_lidar)
        self._turn, found = None, step.alignment
        if not (found and step.ends_coasting):
            return
        if math.hypot(*found.move[:3]) > _JUMP_M or math.hypot(*found.move[3:6]) > _JUMP_RAD:
            self.T_odom_map = self.T_odom_map @ found.predicted.T_map_lidar @ lie.inverse(step.state.T_map_lidar)

    def estimate(self, step: Step) -> Estimate:
        state, rating = step.state, step.rating
        pose = self._pose(self._standstill.shown(state.T_map_lidar))
        covariance = lie.carried(lie.both_rotated(pose) @ self._base_from_lidar, rating.covariance)
        if self._turn is not None:  # Levelling is an error of the step too. Half here, half at the step's other end.
            covariance[3:, 3:] += np.outer(self._turn, self._turn) / 2
        twist = self._base_from_lidar @ state.twist, lie.carried(self._base_from_lidar, rating.twist_covariance)
        status = step.status if self.is_settled else "initializing"
        estimate = Estimate(state.stamp_ns, pose, covariance, *twist, rating.failure_probability, status)
        return _flattened(estimate) if self._planar and self.is_settled else estimate

    def finalized(self, estimate: Estimate) -> Estimate:
        if estimate.status != "initializing":
            return estimate
        covariance = lie.carried(lie.both_rotated(self._T_odom_provisional), estimate.covariance)
        estimate = replace(estimate, pose=self._T_odom_provisional @ estimate.pose, covariance=covariance)
        return _flattened(estimate) if self._planar else estimate

    def _pose(self, T_map_lidar: Array) -> Array:
        pose: Array = self.T_odom_map @ T_map_lidar @ self._T_lidar_base
        return pose


def _flattened(estimate: Estimate) -> Estimate:
    """The pose's shadow on the floor, with twist and covariance in the axes of that."""
    pose = lie.on_floor(estimate.pose)
    to_flat = lie.both_rotated(lie.inverse(pose) @ estimate.pose)
    twist_covariance = lie.carried(to_flat, estimate.twist_covariance)
    return replace(estimate, pose=pose, twist=_PLANAR * (to_flat @ estimate.twist), twist_covariance=twist_covariance)
