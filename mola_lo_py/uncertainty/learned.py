"""The learned correction of a registration's covariance."""

import math
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from mola_lo_py.geometry import Array
from mola_lo_py.uncertainty.encoding import Context
from mola_lo_py.uncertainty.ensemble import Ensemble
from mola_lo_py.uncertainty.evaluation import Evaluation, FeatureSet
from mola_lo_py.uncertainty.features import FEATURES
from mola_lo_py.uncertainty.model import ModelError
from mola_lo_py.uncertainty.model_file import read_model


class Prediction(NamedTuple):
    covariance: Array
    """(6, 6), in the tangent of the analytic covariance."""
    failure_probability: float


class LearnedCovariance:
    """An ensemble whose members each correct the analytic covariance in its whitened space."""

    def __init__(self) -> None:
        self._ensemble: Ensemble | None = None

    def load(self, path: str | PathLike[str], features: FeatureSet = FEATURES) -> None:
        """Raises `ModelError` if the file is malformed or asks for other features. The earlier model then stays."""
        model = read_model(Path(path))
        try:
            self._ensemble = Ensemble(model, features)
        except ModelError as error:
            raise ModelError(f"{path} was trained on other features: {error}") from None

    @property
    def loaded(self) -> bool:
        return self._ensemble is not None

    @property
    def note(self) -> str:
        """What the model says of itself, such as what it was trained on."""
        return self._ensemble.model.note if self._ensemble else ""

    @property
    def num_members(self) -> int:
        return len(self._ensemble.model.members) if self._ensemble else 0

    def predict(self, result: Evaluation, context: Context | None = None) -> Prediction:
        """The members' mean. `result` must be `ok`. Raises `FloatingPointError` rather than return inf or NaN."""
        ensemble = self._ensemble
        if ensemble is None:
            raise ValueError("no covariance model is loaded")
        if not result.ok:
            raise ValueError("the evaluation is not ok: the registration had too few pairings")
        if result.features is not ensemble.encoder.features and result.features != ensemble.encoder.features:
            raise ValueError("the evaluation has other features than those the model was loaded for")
        covariance, probability = ensemble.predict(result.values, context or {}, result.cholesky)
        if not math.isfinite(probability):
            raise FloatingPointError("the covariance model's prediction is not finite")
        return Prediction(covariance, probability)
