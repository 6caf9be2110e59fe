"""Python's log records, shown through a node's logger and so on /rosout."""

import logging

from rclpy.node import Node


class RosLogHandler(logging.Handler):
    def __init__(self, node: Node) -> None:
        super().__init__()
        self._logger = node.get_logger()

    def emit(self, record: logging.LogRecord) -> None:
        # One call each, because rclpy refuses two severities from one line of code.
        if record.levelno >= logging.ERROR:
            self._logger.error(self.format(record))
        elif record.levelno >= logging.WARNING:
            self._logger.warning(self.format(record))
        else:
            self._logger.info(self.format(record))


def show_package_logs(node: Node) -> None:
    package = logging.getLogger("mola_lo_py")
    package.setLevel(logging.INFO)
    package.addHandler(RosLogHandler(node))
