"""The settings as ROS parameters."""

import logging

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from mola_lo_py.config import Config
from mola_lo_py.errors import InputError
from mola_lo_py.files.settings import ROS_OWN_PARAMETERS
from mola_lo_py.sensors.mounts import frame_name

log = logging.getLogger(__name__)


def declare_config(node: Node) -> Config:
    """Check the parameters that the node was given, and declare every setting.

    The node must have been made with `automatically_declare_parameters_from_overrides`, which is the only public
    way to see a misspelt name.
    """
    parameters = node.get_parameters_by_prefix("")
    given = {
        name: parameter.value for name, parameter in parameters.items() if name.split(".")[0] not in ROS_OWN_PARAMETERS
    }
    config = Config().update(given)
    config.check()
    if len({frame_name(config.odom_frame), frame_name(config.base_frame)} - {""}) < 2:
        raise InputError("odom_frame and base_frame must name two different frames")
    # ROS passes over a parameter file written for another node's name without a word. This shows it.
    changed = [
        f"{leaf.key}={leaf.value}"
        for leaf, default in zip(config.settings(), Config().settings(), strict=True)
        if leaf != default
    ]
    log.info("Settings other than the defaults: %s.", ", ".join(changed) or "none")
    for name in given:
        node.undeclare_parameter(name)
    for leaf in config.settings():
        # Dynamic typing, because a setting may take "auto" or a number. The schema has checked the type.
        descriptor = ParameterDescriptor(description=leaf.description, read_only=True, dynamic_typing=True)
        node.declare_parameter(leaf.key, leaf.value, descriptor, ignore_override=True)
    return config
