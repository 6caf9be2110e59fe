"""From features and a context to a network's input, for training and inference alike."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from mola_lo_py.geometry import Array
from mola_lo_py.jit import kernel
from mola_lo_py.uncertainty.evaluation import FeatureSet
from mola_lo_py.uncertainty.model import Inputs, ModelError

Context = Mapping[str, str]


class Encoder:
    """A model's inputs, looked up among the features of an evaluator."""

    def __init__(self, inputs: Inputs, features: FeatureSet) -> None:
        column = {name: index for index, name in enumerate(features.names)}
        wanted = [*inputs.names, *inputs.indicators]
        for name in wanted:
            if name not in column:
                raise ModelError(f"the evaluator computes no feature {name[:60]!r}")
        self.features = features
        self.columns = np.array([column[name] for name in wanted], dtype=np.int64)
        clips = np.full(len(inputs.names), inputs.clip, dtype=np.float64)
        self.scales = np.ascontiguousarray(np.column_stack([inputs.median, inputs.mean, inputs.std, clips]))
        self._choices = [(key, value) for key, values in inputs.context for value in values]

    def one_hot(self, context: Context) -> Array:
        return np.array([context.get(key) == value for key, value in self._choices], dtype=np.bool_)

    def encode(self, values: Array, contexts: Sequence[Context]) -> Array:
        """(N, inputs.width) float32, from N rows of `Evaluation.values` and the context of each."""
        values = np.ascontiguousarray(values, dtype=np.float64)
        if values.shape != (len(contexts), len(self.features.names)):
            raise ValueError(f"{values.shape} is not {len(contexts)} rows of {len(self.features.names)} features")
        rows = np.empty((len(values), len(self.columns) + len(self._choices)), dtype=np.float32)
        for row, row_values, context in zip(rows, values, contexts, strict=True):
            row[:] = encode_row(row_values, self.one_hot(context), self.columns, self.scales)
        return rows


@kernel
def encode_row(values: Array, one_hot: Array, columns: Array, scales: Array) -> Array:
    row = np.empty(len(columns) + len(one_hot), dtype=np.float32)
    for i in range(len(scales)):
        median, mean, std, clip = scales[i, 0], scales[i, 1], scales[i, 2], scales[i, 3]
        value = values[columns[i]]
        row[i] = min(max(((value if math.isfinite(value) else median) - mean) / std, -clip), clip)
    for i in range(len(scales), len(columns)):
        row[i] = not math.isfinite(values[columns[i]])
    for i in range(len(one_hot)):
        row[len(columns) + i] = one_hot[i]
    return row
