"""Typed, described, validated settings: the machinery under `config.py`."""

import difflib
import math
import numbers
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Literal, TypeVar, get_args, get_origin

from mola_lo_py.errors import InputError

Auto = Literal["auto"]
SomeSection = TypeVar("SomeSection", bound="Section")


def setting(default: Any, description: str, *, least: float = 0, most: float = math.inf) -> Any:
    """Declare a setting. Numbers must be finite and within [least, most]."""
    return field(default=default, metadata={"description": description, "least": least, "most": most})


@dataclass(frozen=True)
class Setting:
    """One leaf of the schema, for whatever lists them: the YAML file, ROS parameters, the reference page."""

    key: str
    value: Any
    description: str


class Section:
    """Base of the dataclasses that hold settings. Every assignment is checked."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self.__dataclass_fields__:
            raise _unknown(name, self.__dataclass_fields__)
        declared = self.__dataclass_fields__[name]
        super().__setattr__(name, _checked(name, value, declared.type, declared.metadata))

    def settings(self, prefix: str = "") -> Iterator[Setting]:
        """Every leaf with its dotted key, in the order of declaration."""
        for declared in fields(self):
            value = getattr(self, declared.name)
            if isinstance(value, Section):
                yield from value.settings(f"{prefix}{declared.name}.")
            else:
                yield Setting(prefix + declared.name, value, declared.metadata["description"])

    def update(self: SomeSection, values: Mapping[str, Any]) -> SomeSection:
        """Assign from dotted keys, nested mappings or a mix of both, and return self."""
        known = [leaf.key for leaf in self.settings()]
        for key, value in _flattened(values):
            if f"{key}.enabled" in known:  # `section: false` is how people switch a section off.
                key += ".enabled"
            if key not in known:
                raise _unknown(key, known)
            *path, name = key.split(".")
            section: Any = self
            for part in path:
                section = getattr(section, part)
            declared = section.__dataclass_fields__[name]
            setattr(section, name, _checked(key, value, declared.type, declared.metadata))
        return self


def _flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _unknown(key: str, known: Iterable[str]) -> InputError:
    def likeness(candidate: str) -> float:
        # The last part alone counts too, for a key typed without its section.
        forms = (candidate, candidate.rpartition(".")[2])
        return max(difflib.SequenceMatcher(None, key.lower(), form).ratio() for form in forms)

    return InputError(f"unknown setting {key!r}; the nearest is {max(known, key=likeness)!r}")


def _checked(key: str, value: Any, annotation: Any, limits: Mapping[str, Any]) -> Any:
    kinds = (annotation,) if get_origin(annotation) in (None, Literal) else get_args(annotation)
    wanted: list[str] = []
    for kind in kinds:
        if get_origin(kind) is Literal:
            if isinstance(value, str) and value in get_args(kind):
                return value
            wanted += get_args(kind)
        elif kind in (int, float):
            if _is_number(value, kind) and limits["least"] <= value <= limits["most"]:
                return kind(value)
            span = f"from {limits['least']:g} " + (f"to {limits['most']:g}" if limits["most"] < math.inf else "up")
            wanted.append(f"{'a whole number' if kind is int else 'a number'} {span}")
        elif isinstance(value, kind):
            return value
        else:
            wanted.append({bool: "true or false", str: "text"}.get(kind, f"a {kind.__name__}"))
    choices = " or ".join(filter(None, (", ".join(wanted[:-1]), wanted[-1])))
    raise InputError(f"setting {key!r} must be {choices}, not {_described(value, str in kinds)}")


def _described(value: Any, wants_text: bool) -> str:
    """In YAML, quotes decide what is text."""
    if value is None:
        return 'empty; for no text at all, write ""' if wants_text else "empty"
    if isinstance(value, str) and re.fullmatch(r"-?\d+\.?\d*|true|false", value):
        return f"the text {value!r}; leave out the quotes"
    return repr(value) + "; put it in quotes" * wants_text


def _is_number(value: Any, kind: type) -> bool:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        return False
    number: Any = value if isinstance(value, int) else float(value)  # An int may be too large for a float.
    return bool(abs(number) < 1e300 and (kind is float or number % 1 == 0))
