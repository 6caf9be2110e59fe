"""Remarks about a stream, which would otherwise repeat with every message."""

import logging


class Notices:
    """Logs each wording once, whatever values fill it."""

    def __init__(self, logger: logging.Logger) -> None:
        self._logger = logger
        self._said: set[str] = set()

    def info(self, message: str, *values: object) -> None:
        self._log(logging.INFO, message, values)

    def warning(self, message: str, *values: object) -> None:
        self._log(logging.WARNING, message, values)

    def _log(self, level: int, message: str, values: tuple[object, ...]) -> None:
        if message not in self._said:
            self._said.add(message)
            self._logger.log(level, message, *values)
