"""Fitting the ensemble by likelihood. The only module that needs PyTorch."""

import warnings
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from tqdm import trange

from mola_lo_py.geometry import Array
from mola_lo_py.training.examples import CONTEXT, CONTEXTS, Examples, joined
from mola_lo_py.uncertainty.encoding import Encoder
from mola_lo_py.uncertainty.features import FEATURES, MAY_BE_MISSING
from mola_lo_py.uncertainty.model import NUM_OUTPUTS, Inputs, Layer, Linear, Model, NormGelu

_MEMBERS, _HIDDEN = 3, (96, 64)
_BATCH, _LEARNING_RATE, _WEIGHT_DECAY = 256, 6e-3, 0.05
_INPUT_NOISE = 0.03  # In standard deviations. Without it a network knows its worlds by heart.
_CAUTION = 1.05  # Errors are taken to be this much larger: on a new sensor, too confident is the worse way to err.
_FAILURE_WEIGHT = 10.0
_OUTLIER = 25.0  # A squared Mahalanobis distance beyond which the loss grows only with its logarithm.
_CLIP, _EPS = 4.0, 1e-5
_ROWS, _COLUMNS = np.tril_indices(6, -1)
_VALIDATION_EVERY = 10


class _Ensemble:
    """All members side by side, along the first axis of every tensor."""

    def __init__(self, width: int) -> None:
        sizes = list(pairwise((width, *_HIDDEN, NUM_OUTPUTS)))
        self.weights = [torch.randn(_MEMBERS, inputs, outputs) / inputs**0.5 for inputs, outputs in sizes]
        self.weights[-1] *= 0.01
        self.biases = [torch.zeros(_MEMBERS, 1, outputs) for _, outputs in sizes]
        self.gains = [torch.ones(_MEMBERS, 1, size) for size in _HIDDEN]
        self.shifts = [torch.zeros(_MEMBERS, 1, size) for size in _HIDDEN]
        for tensor in (*self.weights, *self.biases, *self.gains, *self.shifts):
            tensor.requires_grad_()

    def __call__(self, h: Tensor) -> Tensor:
        for weight, bias, gain, shift in zip(self.weights, self.biases, self.gains, self.shifts, strict=False):
            h = functional.gelu(functional.layer_norm(h @ weight + bias, bias.shape[-1:], eps=_EPS) * gain + shift)
        return h @ self.weights[-1] + self.biases[-1]

    def layers(self, member: int) -> list[Layer]:
        def own(tensor: Tensor) -> Array:
            return np.asarray(tensor[member].detach().numpy())

        layers: list[Layer] = []
        for index, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            layers.append(Linear(own(weight).T, own(bias)[0]))
            if index < len(_HIDDEN):
                layers.append(NormGelu(own(self.gains[index])[0], own(self.shifts[index])[0]))
        return layers


def fit(worlds: Sequence[Examples], steps: int, seed: int, note: str) -> tuple[Model, float | None]:
    """The model, and its gain over the analytic covariance, in nats an example, on the worlds kept out."""
    torch.manual_seed(seed)
    torch.set_num_threads(1)  # The matrices are too small to share, and the result then depends on no core count.
    kept_out = worlds[_VALIDATION_EVERY - 1 :: _VALIDATION_EVERY]
    examples = joined([each for number, each in enumerate(worlds, 1) if number % _VALIDATION_EVERY])
    inputs = _inputs(examples.values)
    ensemble = _Ensemble(inputs.width)
    _descend(ensemble, _tensors(examples, inputs), steps, len(inputs.names))
    model = Model(FEATURES.version, note, inputs, _EPS, [ensemble.layers(member) for member in range(_MEMBERS)])
    return model, _gain(ensemble, _tensors(joined(kept_out), inputs)) if kept_out else None


def _descend(ensemble: _Ensemble, tensors: list[Tensor], steps: int, measured_inputs: int) -> None:
    undecayed = {"params": [*ensemble.biases, *ensemble.gains, *ensemble.shifts], "weight_decay": 0.0}
    optimizer = torch.optim.AdamW([{"params": ensemble.weights}, undecayed], weight_decay=_WEIGHT_DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _LEARNING_RATE, total_steps=steps, pct_start=0.05)
    for _ in trange(steps, desc="Fitting", disable=None):
        rows = torch.randint(len(tensors[0]), (_MEMBERS, _BATCH))
        values, coupling, error, failed = (tensor[rows] for tensor in tensors)
        values[..., :measured_inputs] += _INPUT_NOISE * torch.randn(_MEMBERS, _BATCH, 1, measured_inputs)
        outputs = ensemble(values.flatten(1, 2)).unflatten(1, (_BATCH, 2))
        failures = functional.binary_cross_entropy_with_logits(
            outputs[..., 0, -1], failed.nan_to_num(), failed.isfinite().float()
        )
        optimizer.zero_grad()
        torch.autograd.backward(_surprisal(outputs, coupling, _CAUTION * error).mean() + _FAILURE_WEIGHT * failures)
        torch.nn.utils.clip_grad_norm_([each for group in optimizer.param_groups for each in group["params"]], 3.0)
        optimizer.step()
        schedule.step()


def _surprisal(outputs: Tensor, coupling: Tensor, error: Tensor) -> Tensor:
    """The negative log-likelihood, less a constant. `outputs` are (..., 2, 22), at a step's end and start."""
    factors = torch.diag_embed(outputs[..., :6].clamp(-8, 12).exp())
    factors[..., _ROWS, _COLUMNS] = outputs[..., 6:-1]
    both = torch.cat((factors[..., 0, :, :], coupling @ factors[..., 1, :, :]), dim=-1).double()
    covariance = both @ both.mT
    factor = torch.linalg.cholesky(covariance + 1e-10 * torch.diag_embed(covariance.diagonal(0, -2, -1)))
    squares: Tensor = (
        torch.linalg.solve_triangular(factor, error.double()[..., None], upper=False).square().sum((-2, -1))
    )
    squares = squares.clamp(max=_OUTLIER) + _OUTLIER * (squares.clamp(min=_OUTLIER) / _OUTLIER).log()
    surprisal: Tensor = squares / 2 + factor.diagonal(0, -2, -1).log().sum(-1)
    return surprisal


def _gain(ensemble: _Ensemble, tensors: list[Tensor]) -> float:
    values, coupling, error, _ = (tensor[:: len(tensor) // 20_000 + 1] for tensor in tensors)
    with torch.no_grad():
        outputs = ensemble(values.flatten(0, 1)).unflatten(1, (len(values), 2))
        return float((_surprisal(0 * outputs, coupling, error) - _surprisal(outputs, coupling, error)).mean())


def _inputs(values: Array) -> Inputs:
    values = np.where(np.isfinite(values), values, np.nan).astype(float)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # Recordings without an IMU never have its features.
        median, mean, std = (np.nan_to_num(each(values, axis=0)) for each in (np.nanmedian, np.nanmean, np.nanstd))
    return Inputs(FEATURES.names, median, mean, np.where(std > 1e-6, std, 1.0), MAY_BE_MISSING, CONTEXT, _CLIP)


def _tensors(examples: Examples, inputs: Inputs) -> list[Tensor]:
    encoder, contexts = Encoder(inputs, FEATURES), [CONTEXTS[index] for index in examples.context]
    values = np.stack([encoder.encode(each, contexts) for each in (examples.values, examples.earlier_values)], axis=1)
    return [torch.from_numpy(each) for each in (values, examples.coupling, examples.error, examples.failed)]
