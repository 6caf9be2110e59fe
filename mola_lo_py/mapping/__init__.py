"""Keeping the whole run's map, and localising in a map. Both only read the odometry, and neither knows files or ROS."""

from mola_lo_py.mapping.fix import Fix
from mola_lo_py.mapping.guess import PoseGuess
from mola_lo_py.mapping.localizer import Localizer
from mola_lo_py.mapping.warmup import warm_up
from mola_lo_py.mapping.whole_map import Snapshot, WholeMap

__all__ = ["Fix", "Localizer", "PoseGuess", "Snapshot", "WholeMap", "warm_up"]
