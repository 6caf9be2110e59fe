"""Rotations, rigid transforms and covariances. Tangent vectors are ordered x y z rx ry rz."""

from typing import Any

import numpy as np

Array = np.ndarray[Any, np.dtype[Any]]
