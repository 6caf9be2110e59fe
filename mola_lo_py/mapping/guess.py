"""A user's word on where the base is in the map."""

import math
import re
from dataclasses import astuple, dataclass

import numpy as np

from mola_lo_py.errors import InputError
from mola_lo_py.geometry import Array, lie


@dataclass(frozen=True)
class PoseGuess:
    """It may be off by a few metres and some tens of degrees."""

    x: float
    y: float
    z: float | None
    """None, as for a click in RViz: on the map's floor there."""
    yaw_deg: float
    roll_pitch_deg: tuple[float, float] | None = None
    """None: the map's z is taken to point roughly up."""

    def __post_init__(self) -> None:
        numbers = (self.x, self.y, self.z or 0.0, self.yaw_deg, *(self.roll_pitch_deg or ()))
        if not all(abs(number) < 1e8 for number in numbers):
            raise InputError(f"a pose in the map must be finite and within 1e8 m, not {astuple(self)}")

    @staticmethod
    def parse(text: str) -> "PoseGuess":
        """From "X,Y,Z,YAW_DEG" or "X,Y,Z,ROLL_DEG,PITCH_DEG,YAW_DEG"."""
        plain = text.replace("\N{MINUS SIGN}", "-").strip().strip("[]()")
        try:
            numbers = [float(word) for word in re.split("," if "," in plain else r"\s+", plain.strip())]
        except ValueError:
            numbers = []
        match numbers:
            case [x, y, z, yaw]:
                return PoseGuess(x, y, z, yaw)
            case [x, y, z, roll, pitch, yaw]:
                return PoseGuess(x, y, z, yaw, (roll, pitch))
        raise InputError(f"the initial pose must be X,Y,Z,YAW_DEG or X,Y,Z,ROLL_DEG,PITCH_DEG,YAW_DEG, not {text!r}")

    def rotation(self, up_base: Array) -> Array:
        """R_map_base, given where up is in the base's axes."""
        if self.roll_pitch_deg:
            roll, pitch = map(math.radians, self.roll_pitch_deg)
        else:
            roll, pitch = math.atan2(up_base[1], up_base[2]), math.atan2(-up_base[0], math.hypot(*up_base[1:]))
        about_x, about_y, about_z = map(lie.exp_rotation, np.diag((roll, pitch, math.radians(self.yaw_deg))))
        rotation: Array = about_z @ about_y @ about_x
        return rotation
