"""The page and its markup. Users' text enters only through the functions here, which escape it."""

import base64
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any

import numpy as np

from mola_lo_py.errors import InputError
from mola_lo_py.files.replacing import replacing
from mola_lo_py.geometry import Array

REPORT = "report.html"
_SIGNATURE = b'<meta name="generator" content="mola-lo">'
_SLOT = re.compile(r"<!--(\w+)-->.*?<!--/\1-->", re.DOTALL)


def is_ours(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _SIGNATURE in file.read(1000)


def refuse_foreign(path: Path) -> None:
    if path.exists() and not is_ours(path):
        raise InputError(f"{path} is not a report of an earlier run; move it, or choose another place")


def write(path: Path, sections: Mapping[str, str]) -> None:
    """A new page, with markup for the slots of page.html."""
    from plotly.offline import get_plotlyjs

    template = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    before, after = _filled(template, sections).split("<script>/*plotly*/")
    _replace(path, f"{before}<script>{get_plotlyjs()}{after}")


def update(path: Path, sections: Mapping[str, str]) -> None:
    """Fill some slots of an existing page anew."""
    _replace(path, _filled(path.read_text(encoding="utf-8"), sections))


def _filled(page: str, sections: Mapping[str, str]) -> str:
    def fill(slot: re.Match[str]) -> str:
        name = slot[1]
        return f"<!--{name}-->{sections[name]}<!--/{name}-->" if name in sections else slot[0]

    return _SLOT.sub(fill, page)


def _replace(path: Path, page: str) -> None:
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))  # A file's name need not be valid Unicode.


def text(words: str) -> str:
    return escape(words)


def card(title: str, *markup: str, style: str = "") -> str:
    return f'<section class="card {style}"><h2>{text(title)}</h2>{"".join(markup)}</section>'


def row(*markup: str) -> str:
    return f'<div class="row">{"".join(markup)}</div>'


def paragraph(words: str, style: str = "hint") -> str:
    return f'<p class="{style}">{text(words)}</p>'


def folded(title: str, markup: str) -> str:
    return f"<details><summary>{text(title)}</summary>{markup}</details>"


def tiles(figures: Iterable[tuple[str, str]]) -> str:
    return "".join(f'<div class="tile"><b>{text(figure)}</b>{text(caption)}</div>' for figure, caption in figures)


def table(rows: Iterable[Sequence[str]], style: str = "") -> str:
    """The first cell of each row is its heading."""
    lines = (f"<tr><th>{text(first)}{''.join(f'<td>{text(cell)}' for cell in rest)}" for first, *rest in rows)
    return f'<table class="{style}">{"".join(lines)}</table>'


def plot(figure: Mapping[str, Any], style: str = "") -> str:
    """A Plotly figure as a dict. Plotly reads its own markup in labels, so they must hold no user's text."""
    data = json.dumps(figure, default=_packed, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    return f'<div class="plot {style}"><script type="application/json">{data}</script></div>'


def _packed(values: Array) -> dict[str, Any]:
    """What page.html turns into a typed array, or into a list of them for a matrix."""
    name = {"uint8": "Uint8Array", "float32": "Float32Array", "float64": "Float64Array"}[values.dtype.name]
    data = base64.b64encode(np.ascontiguousarray(values, values.dtype.newbyteorder("<")).data).decode()
    return {"typed": name, "base64": data, "width": values.shape[1] if values.ndim == 2 else 0}
