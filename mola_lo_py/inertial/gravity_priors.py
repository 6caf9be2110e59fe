"""Priors on roll and pitch for the solver. Each gives a 6x6 information and a gradient in the pose's own tangent."""

from dataclasses import dataclass

import numpy as np

from mola_lo_py.geometry import Array, lie


@dataclass(frozen=True)
class Rank2Prior:
    """The residual is the part of R up_body perpendicular to up_map: nothing on yaw or translation, at any yaw."""

    up_body: Array
    up_map: Array
    sigma_rad: float
    axes_body: Array | None = None
    """(3, K) orthonormal axes of rotation to act about. None: all."""

    def linearize(self, T: Array, twist: Array) -> tuple[Array, Array]:
        across = (np.eye(3) - np.outer(self.up_map, self.up_map)) @ T[:3, :3] / self.sigma_rad
        jacobian = np.zeros((3, 6))
        jacobian[:, 3:] = -across @ lie.skew(self.up_body)
        if self.axes_body is not None:
            jacobian[:, 3:] = jacobian[:, 3:] @ self.axes_body @ self.axes_body.T
        return jacobian.T @ jacobian, jacobian.T @ (across @ self.up_body)


@dataclass(frozen=True)
class DiagonalPrior:
    """Measured roll and pitch on the diagonal of a pose prior over the map's own x and y axes.

    That is tilt alone only while the map's z is up, and its yaw is the prediction's, not the solution's.
    """

    up_body: Array
    up_map: Array
    sigma_rad: float
    T_predicted: Array

    def linearize(self, T: Array, twist: Array) -> tuple[Array, Array]:
        R_predicted = self.T_predicted[:3, :3]
        R_measured = lie.exp_rotation(lie.turn_between(R_predicted @ self.up_body, self.up_map)) @ R_predicted
        jacobian = np.zeros((2, 6))
        jacobian[:, 3:] = T[:2, :3] / self.sigma_rad
        residual = lie.log_rotation(T[:3, :3] @ R_measured.T)[:2] / self.sigma_rad
        return jacobian.T @ jacobian, jacobian.T @ residual
