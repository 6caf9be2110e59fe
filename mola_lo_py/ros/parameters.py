"""The settings as ROS parameters."""

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from mola_lo_py.config import Config

_ROS_OWN = {"use_sim_time", "start_type_description_service", "qos_overrides"}


def declare_config(node: Node) -> Config:
    """Check the parameters that the node was given, and declare every setting.

    The node must have been made with `automatically_declare_parameters_from_overrides`, which is the only public
    way to see a misspelt name.
    """
    parameters = node.get_parameters_by_prefix("")
    given = {name: parameter.value for name, parameter in parameters.items() if name.split(".")[0] not in _ROS_OWN}
    config = Config().update(given)
    config.check()
    for name in given:
        node.undeclare_parameter(name)
    for leaf in config.settings():
        # Dynamic typing, because a setting may take "auto" or a number. The schema has checked the type.
        descriptor = ParameterDescriptor(description=leaf.description, read_only=True, dynamic_typing=True)
        node.declare_parameter(leaf.key, leaf.value, descriptor, ignore_override=True)
    return config
