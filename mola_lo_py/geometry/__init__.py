"""Rotations, rigid transforms and covariances. Tangent vectors are ordered x y z rx ry rz."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
