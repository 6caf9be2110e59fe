"""The Stanford polygon format, of which only the vertices matter here."""

from dataclasses import dataclass, field
from itertools import islice
from typing import BinaryIO

import numpy as np

from mola_lo_py.errors import InputError
from mola_lo_py.files.clouds import records
from mola_lo_py.files.clouds.records import Columns, Field

_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"}
_TYPES |= {"float": "f4", "double": "f8"}
_TYPES |= {np.dtype(code).name: code for code in (*_TYPES.values(), "i8", "u8")}  # "float32" and its kin


@dataclass
class _Element:
    name: str
    rows: int
    fields: list[Field] = field(default_factory=list)
    has_lists: bool = False


def read(file: BinaryIO, wanted: set[str]) -> Columns:
    is_text, elements = _read_header(file)
    for element in elements:
        if element.name != "vertex" and (is_text or not element.rows):
            for _ in islice(filter(bytes.strip, file), element.rows):
                pass
        elif element.has_lists:
            raise InputError(f"its element {element.name[:40]!r} has list properties; save the vertices without them")
        elif element.name != "vertex":
            records.binary_columns(file, element.fields, element.rows, set())
        elif not element.fields:
            break
        else:
            return (records.text_columns if is_text else records.binary_columns)(
                file, element.fields, element.rows, wanted
            )
    raise InputError("it has no vertices")


def header(fields: list[Field], rows: int, comment: str) -> list[str]:
    properties = [f"property {'double' if field.size == 8 else 'float'} {field.name}" for field in fields]
    opening = ["ply", "format binary_little_endian 1.0", f"comment {comment}"]
    return [*opening, f"element vertex {rows}", *properties, "end_header"]


def _read_header(file: BinaryIO) -> tuple[bool, list[_Element]]:
    """Whether the data is text, and the elements in the order of their data."""
    order = ""
    elements: list[_Element] = []
    for words in records.header_lines(file):
        match [word.lower() for word in words]:
            case ["format", encoding, *_] if encoding in _BYTE_ORDERS:
                order = _BYTE_ORDERS[encoding]
            case ["element", name, rows] if order:
                elements.append(_Element(name, records.whole_number(rows)))
            case ["property", "list", *_] if elements:
                elements[-1].has_lists = True
            case ["property", kind, name, *_] if elements and kind in _TYPES:
                elements[-1].fields.append(Field(name, np.dtype(order + _TYPES[kind])))
            case ["end_header"]:
                break
            case ["format" | "element" | "property", *_]:
                raise InputError(f"its header has a wrong or misplaced line: {' '.join(words)[:80]!r}")
    return order == "=", elements
