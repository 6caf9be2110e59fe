"""How far a registration can be trusted: its features, and the learned correction of its covariance."""

import math

FAILURE_M, FAILURE_RAD = 0.1, math.radians(1.0)
"""A registration has failed if its step is wrong by either."""
