"""Telling a clock that has jumped from one wild stamp, by the stamp that follows."""

from typing import Generic, TypeVar

from mola_lo_py.inertial.readings import TIME_JUMP_NS

Item = TypeVar("Item")

_USUAL_GAP_NS = 500_000_000
_LONGEST_LAST_GAP_NS = 10 * 10**9


class JumpFilter(Generic[Item]):
    """Passes on one stream. A message far from the last is held, and dropped if the next goes on from the last."""

    def __init__(self) -> None:
        self.dropped = 0
        self._last_ns: int | None = None
        self._step_ns = 0
        self._suspect: tuple[int, Item] | None = None

    def add(self, stamp_ns: int, item: Item, witness_ns: int | None) -> list[tuple[Item, bool]]:
        """What may go on, each with whether time began again with it, as in a looping bag.

        `witness_ns` is the time by another stream. A step forward to there is a gap, and needs no second word.
        """
        passed = []
        if self._suspect and self._last_ns is not None:
            (suspect_ns, suspect), self._suspect = self._suspect, None
            if 0 < abs(stamp_ns - suspect_ns) < abs(stamp_ns - self._last_ns):
                passed.append(self._passed(suspect_ns, suspect))
            else:
                self.dropped += 1
        step_ns = 0 if self._last_ns is None else stamp_ns - self._last_ns
        is_witnessed = witness_ns is not None and abs(stamp_ns - witness_ns) <= _USUAL_GAP_NS
        if step_ns > -TIME_JUMP_NS and (is_witnessed or step_ns <= max(_USUAL_GAP_NS, 2 * self._step_ns)):
            passed.append(self._passed(stamp_ns, item))
        else:
            self._suspect = stamp_ns, item
        return passed

    def flush(self) -> list[Item]:
        """With nothing to follow it, a message is believed after a short gap only."""
        suspect, self._suspect = self._suspect, None
        if suspect and self._last_ns is not None and 0 < suspect[0] - self._last_ns <= _LONGEST_LAST_GAP_NS:
            return [self._passed(*suspect)[0]]
        self.dropped += suspect is not None
        return []

    def _passed(self, stamp_ns: int, item: Item) -> tuple[Item, bool]:
        step_ns = 0 if self._last_ns is None else stamp_ns - self._last_ns
        # Small steps back are measured from the newest stamp, so that they cannot add up unseen.
        if not -TIME_JUMP_NS < step_ns < 0:
            self._last_ns, self._step_ns = stamp_ns, min(step_ns, _LONGEST_LAST_GAP_NS)
        return item, step_ns <= -TIME_JUMP_NS
