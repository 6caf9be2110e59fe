"""The settings about keeping a whole map and localising in one, which the odometry never reads."""

from dataclasses import dataclass

from mola_lo_py.schema import Section, setting


@dataclass
class MappingConfig(Section):
    file: str = setting("", "Keep the whole map, to be saved in this PLY or PCD file. Empty: memory stays bounded.")


@dataclass
class LocalizationConfig(Section):
    initial_pose: str = setting("", 'The first pose in the map, as text: "X,Y,Z,YAW_DEG".')
