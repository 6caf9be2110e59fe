"""mp2p_icp's model file: little-endian, with a u32 count before every string and list."""

import math
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mola_lo_py.geometry import Array
from mola_lo_py.uncertainty.model import Inputs, Layer, Linear, Model, ModelError, NormGelu

MAGIC = b"MP2PLCOV"
FORMAT_VERSION = 2
MOST_BYTES = 64 * 2**20
MOST_ENTRIES = 20_000
"""Of all lists together: names, members, layers. Each costs far more in memory than it does in the file."""
_LINEAR, _NORM_GELU = 0, 1


def read_model(path: Path) -> Model:
    """Raises `ModelError` for any fault in the file."""
    try:
        if not path.is_file():
            raise ModelError("there is no such file")
        if path.stat().st_size > MOST_BYTES:
            raise ModelError(f"it is larger than {MOST_BYTES >> 20} MiB")
        return from_bytes(path.read_bytes())
    except ModelError as error:
        raise ModelError(f"{path} is not a usable covariance model: {error}") from None


def write_model(path: Path, model: Model) -> None:
    path.write_bytes(to_bytes(model))


def from_bytes(data: bytes) -> Model:
    if not data.startswith(MAGIC):
        raise ModelError(f"it does not start with {MAGIC.decode()}")
    reader = _Reader(data)
    _, format_version, feature_version = reader.unpack("8sII")
    if format_version != FORMAT_VERSION:
        raise ModelError(f"its format version is {format_version}, not {FORMAT_VERSION}")
    note = reader.string()
    features = [(reader.string(), reader.unpack("3d")) for _ in reader.entries()]
    median, mean, std = np.array([statistics for _, statistics in features]).reshape(-1, 3).T
    indicators = reader.strings()
    context = [(reader.string(), reader.strings()) for _ in reader.entries()]
    clip, layernorm_eps = reader.unpack("2d")
    members = [[reader.layer() for _ in reader.entries()] for _ in reader.entries()]
    if reader.remaining:
        raise ModelError(f"{reader.remaining} bytes follow the last layer")
    inputs = Inputs([name for name, _ in features], median, mean, std, indicators, context, clip)
    return Model(feature_version, note, inputs, layernorm_eps, members)


def to_bytes(model: Model) -> bytes:
    inputs = model.inputs
    features = zip(inputs.names, inputs.median, inputs.mean, inputs.std, strict=True)
    return b"".join(
        [
            struct.pack("<8sII", MAGIC, FORMAT_VERSION, model.feature_version),
            _string(model.note),
            _list([_string(name) + struct.pack("<3d", *statistics) for name, *statistics in features]),
            _strings(inputs.indicators),
            _list([_string(key) + _strings(values) for key, values in inputs.context]),
            struct.pack("<2d", inputs.clip, model.layernorm_eps),
            _list([_list([_layer(layer) for layer in layers]) for layers in model.members]),
        ]
    )


def _string(text: str) -> bytes:
    return struct.pack("<I", len(text.encode())) + text.encode()


def _strings(texts: Sequence[str]) -> bytes:
    return _list([_string(text) for text in texts])


def _list(entries: list[bytes]) -> bytes:
    return struct.pack("<I", len(entries)) + b"".join(entries)


def _layer(layer: Layer) -> bytes:
    kind = _LINEAR if isinstance(layer, Linear) else _NORM_GELU
    header = struct.pack(f"<B{layer.weight.ndim}I", kind, *layer.weight.shape)
    return header + layer.weight.astype("<f4").tobytes() + layer.bias.astype("<f4").tobytes()


class _Reader:
    """Holds every count against the bytes that remain before it allocates anything."""

    def __init__(self, data: bytes) -> None:
        self._data = memoryview(data)
        self._offset = 0
        self._entries = 0

    @property
    def remaining(self) -> int:
        return len(self._data) - self._offset

    def unpack(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(f"<{layout}", self._take(struct.calcsize(f"<{layout}")))

    def entries(self) -> range:
        (count,) = self.unpack("I")
        self._require(count)
        self._entries += count
        if self._entries > MOST_ENTRIES:
            raise ModelError(f"it has more than {MOST_ENTRIES} names, members and layers")
        return range(count)

    def string(self) -> str:
        try:
            return str(self._take(*self.unpack("I")), "utf-8")
        except UnicodeDecodeError:
            raise ModelError(f"the text before byte {self._offset} is not UTF-8") from None

    def strings(self) -> list[str]:
        return [self.string() for _ in self.entries()]

    def layer(self) -> Layer:
        (kind,) = self.unpack("B")
        if kind == _LINEAR:
            rows, columns = self.unpack("II")
            return Linear(self._floats(rows, columns), self._floats(rows))
        if kind == _NORM_GELU:
            (units,) = self.unpack("I")
            return NormGelu(self._floats(units), self._floats(units))
        raise ModelError(f"byte {self._offset - 1} names the unknown layer kind {kind}")

    def _floats(self, *shape: int) -> Array:
        return np.frombuffer(self._take(4 * math.prod(shape)), "<f4").reshape(shape)

    def _take(self, size: int) -> memoryview:
        self._require(size)
        self._offset += size
        return self._data[self._offset - size : self._offset]

    def _require(self, size: int) -> None:
        if size > self.remaining:
            raise ModelError(
                f"it is cut short or damaged: {size} bytes are due at byte {self._offset}, and {self.remaining} remain"
            )
