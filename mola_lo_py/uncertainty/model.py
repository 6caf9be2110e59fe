"""An ensemble of small networks, as plain arrays. Whatever can be constructed here can be run."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mola_lo_py.errors import InputError
from mola_lo_py.geometry import Array

NUM_OUTPUTS = 22
"""6 logs of a Cholesky factor's diagonal, its 15 strictly lower entries row by row, and the failure logit."""


class ModelError(InputError):
    """A model is malformed, or was made for other features."""


@dataclass(frozen=True)
class Inputs:
    """A network's input, in order: the standardised features, the missing-value flags, and a one-hot for each key."""

    names: Sequence[str]
    median: Array
    """(len(names),) like `mean` and `std`. It stands in for a missing value."""
    mean: Array
    std: Array
    indicators: Sequence[str]
    """The features that have a missing-value flag."""
    context: Sequence[tuple[str, Sequence[str]]]
    """Each key with its values, such as `[("mode", ["pair", "step", "twist"])]`."""
    clip: float
    """In standard deviations."""

    def __post_init__(self) -> None:
        if any(np.shape(each) != (len(self.names),) for each in (self.median, self.mean, self.std)):
            raise ModelError("each feature needs one median, one mean and one std")
        for name, *statistics, std in zip(self.names, self.median, self.mean, self.std, strict=True):
            if not (np.isfinite(statistics).all() and 0 < std < np.inf):
                raise ModelError(f"feature {name[:60]!r} needs a finite median and mean, and a finite std above 0")
        if not 0 < self.clip < np.inf:
            raise ModelError(f"clip must be finite and above 0, not {self.clip}")

    @property
    def width(self) -> int:
        return len(self.names) + len(self.indicators) + sum(len(values) for _, values in self.context)


@dataclass(frozen=True)
class Linear:
    """weight @ h + bias."""

    weight: Array
    """(outputs, inputs), as PyTorch has it."""
    bias: Array


@dataclass(frozen=True)
class NormGelu:
    """Layer norm with a gain (`weight`) and a bias for each unit, then the exact GELU."""

    weight: Array
    bias: Array


Layer = Linear | NormGelu


@dataclass(frozen=True)
class Model:
    feature_version: int
    note: str
    inputs: Inputs
    layernorm_eps: float
    members: Sequence[Sequence[Layer]]
    """Weights are stored and used as float32."""

    def __post_init__(self) -> None:
        if not 0 <= self.layernorm_eps < np.inf:
            raise ModelError(f"layernorm_eps must be finite and not negative, not {self.layernorm_eps}")
        if not self.members:
            raise ModelError("the ensemble has no members")
        for number, layers in enumerate(self.members):
            _check_member(f"member {number}", layers, self.inputs.width)


def _check_member(member: str, layers: Sequence[Layer], width: int) -> None:
    for number, layer in enumerate(layers):
        outputs = layer.bias.size
        shape = (outputs, width) if isinstance(layer, Linear) else (width,)
        if not outputs or layer.weight.shape != shape or layer.bias.shape != shape[:1]:
            raise ModelError(
                f"{member}, layer {number}: weights {layer.weight.shape} and biases {layer.bias.shape} "
                f"do not fit an input of width {width}"
            )
        if not all((abs(values) <= np.finfo(np.float32).max).all() for values in (layer.weight, layer.bias)):
            raise ModelError(f"{member}, layer {number}: a weight is not finite")
        width = outputs
    if not (layers and isinstance(layers[-1], Linear) and width == NUM_OUTPUTS):
        raise ModelError(f"{member} does not end in a linear layer of {NUM_OUTPUTS} outputs")
