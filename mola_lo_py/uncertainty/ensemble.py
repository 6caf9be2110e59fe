"""Inference: the whole ensemble in one kernel call, over one array of weights."""

import math

import numpy as np

from mola_lo_py.geometry import Array
from mola_lo_py.jit import kernel
from mola_lo_py.uncertainty.encoding import Context, Encoder, encode_row
from mola_lo_py.uncertainty.evaluation import FeatureSet
from mola_lo_py.uncertainty.model import NUM_OUTPUTS, Linear, Model, ModelError


class Ensemble:
    def __init__(self, model: Model, features: FeatureSet) -> None:
        if model.feature_version != features.version:
            raise ModelError(f"its feature version is {model.feature_version}, and the evaluator's {features.version}")
        self.model = model
        self.encoder = Encoder(model.inputs, features)
        layers = [layer for member in model.members for layer in member]
        self._depths = np.array([len(member) for member in model.members], dtype=np.int64)
        self._layout = np.array([(isinstance(layer, Linear), len(layer.bias)) for layer in layers], dtype=np.int64)
        arrays = [values.ravel() for layer in layers for values in (layer.weight, layer.bias)]
        self._weights = np.concatenate(arrays, dtype=np.float32)
        self._eps = float(model.layernorm_eps)

    def predict(self, values: Array, context: Context, cholesky: Array) -> tuple[Array, float]:
        """The covariance and the failure probability, which is NaN if either has overflowed."""
        encoder = self.encoder
        values, cholesky = np.ascontiguousarray(values, np.float64), np.ascontiguousarray(cholesky, np.float64)
        if values.shape != (len(encoder.features.names),) or cholesky.shape != (6, 6):
            raise ValueError(f"values {values.shape} and a factor {cholesky.shape} do not fit the feature set")
        inputs = (values, encoder.one_hot(context), encoder.columns, encoder.scales)
        return _predict(*inputs, self._depths, self._layout, self._weights, self._eps, cholesky)


@kernel
def _predict(
    values: Array,
    one_hot: Array,
    columns: Array,
    scales: Array,
    depths: Array,
    layout: Array,
    weights: Array,
    eps: float,
    cholesky: Array,
) -> tuple[Array, float]:
    inputs = encode_row(values, one_hot, columns, scales)
    covariance, probability = np.zeros((6, 6)), 0.0
    layer = start = 0
    for depth in depths:
        h = inputs
        for _ in range(depth):
            is_linear, units = layout[layer, 0], layout[layer, 1]
            middle = start + (units * len(h) if is_linear else units)
            weight, bias = weights[start:middle], weights[middle : middle + units]
            h = _linear(h, weight, bias) if is_linear else _norm_gelu(h, weight, bias, eps)
            layer, start = layer + 1, middle + units
        _add_outer(covariance, _corrected_factor(cholesky, h), 1 / len(depths))
        probability += 1 / (1 + math.exp(-np.float64(h[NUM_OUTPUTS - 1])))
    return covariance, probability / len(depths) if _is_finite(covariance) else math.nan


@kernel
def _linear(h: Array, weight: Array, bias: Array) -> Array:
    out = np.empty(len(bias), dtype=np.float32)
    rows = weight.reshape(len(bias), len(h))
    for i in range(len(bias)):
        total = bias[i]
        for j in range(len(h)):
            total += rows[i, j] * h[j]
        out[i] = total
    return out


@kernel
def _norm_gelu(h: Array, gain: Array, bias: Array, eps: float) -> Array:
    mean = variance = 0.0
    for value in h:
        mean += value / len(h)
    for value in h:
        variance += (value - mean) ** 2 / len(h)
    scale = 1 / math.sqrt(variance + eps)
    out = np.empty(len(h), dtype=np.float32)
    for i in range(len(h)):
        x = (h[i] - mean) * scale * gain[i] + bias[i]
        out[i] = 0.5 * x * (1 + math.erf(np.float32(x * math.sqrt(0.5))))
    return out


@kernel
def _corrected_factor(cholesky: Array, outputs: Array) -> Array:
    """L_a L_m, with L_m filled from a member's outputs."""
    factor = np.zeros((6, 6))
    for k in range(6):
        for j in range(k + 1):
            entry = math.exp(np.float64(outputs[k])) if j == k else outputs[6 + k * (k - 1) // 2 + j]
            for i in range(k, 6):
                factor[i, j] += cholesky[i, k] * entry
    return factor


@kernel
def _add_outer(covariance: Array, factor: Array, share: float) -> None:
    for i in range(6):
        for j in range(i + 1):
            for k in range(j + 1):
                covariance[i, j] += share * factor[i, k] * factor[j, k]
            covariance[j, i] = covariance[i, j]


@kernel
def _is_finite(covariance: Array) -> bool:
    finite = True
    for value in covariance.flat:
        finite &= math.isfinite(value)
    return finite
