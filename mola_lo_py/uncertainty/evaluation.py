"""What an evaluator says about one registration, and what a model may ask of it."""

from dataclasses import dataclass

from mola_lo_py.geometry import Array


@dataclass(frozen=True)
class FeatureSet:
    """A model file records only the version, so it must change with the meaning of any feature."""

    version: int
    names: tuple[str, ...]


@dataclass(frozen=True)
class Evaluation:
    """Matrices are over the pose's own (right) tangent, x y z rx ry rz."""

    covariance: Array
    """(6, 6), analytic."""
    cholesky: Array
    """(6, 6), the lower factor of `covariance`."""
    features: FeatureSet
    values: Array
    """(F,) in the order of `features.names`. One that is not finite counts as missing."""
    ok: bool
    """False if there were too few pairings for the rest to mean anything."""

    def __getitem__(self, name: str) -> float:
        if name not in self.features.names:
            raise KeyError(name)
        return float(self.values[self.features.names.index(name)])
