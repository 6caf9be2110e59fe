"""The settings about keeping a whole map and localising in one, which the odometry never reads."""

from dataclasses import dataclass

from mola_lo_py.schema import Section, setting


@dataclass
class MappingConfig(Section):
    file: str = setting("", "Keep the whole map, to be saved in this PLY or PCD file. Empty: memory stays bounded.")
    voxel_size: float = setting(
        0.1, "The saved map keeps one point per voxel of this size, in metres.", least=0.01, most=10
    )


@dataclass
class LocalizationConfig(Section):
    initial_pose: str = setting(
        "", 'The first pose in the map, as text: "X,Y,Z,YAW_DEG", or with ROLL,PITCH before YAW.'
    )
