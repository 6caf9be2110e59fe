"""The model that the setting `uncertainty.model` names."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from mola_lo_py.errors import InputError
from mola_lo_py.uncertainty import chance_of_failure
from mola_lo_py.uncertainty.evaluation import Evaluation
from mola_lo_py.uncertainty.learned import LearnedCovariance, Prediction

SHIPPED = Path(__file__).with_name("shipped.bin")


def chosen_model(setting: str) -> LearnedCovariance | None:
    """None for `analytic`. A file is read again only if it has changed, since `register` asks on every call."""
    if setting == "analytic":
        return None
    path = SHIPPED if setting == "learned" else Path(setting).expanduser()
    try:
        status = path.stat()
        return _loaded(path.absolute(), (status.st_mtime_ns, status.st_size))
    except OSError as error:
        raise InputError(f"uncertainty.model is learned, analytic or a file, but {path}: {error.strerror}") from None


def rated(model: LearnedCovariance | None, evaluation: Evaluation, mode: str, method: str) -> Prediction:
    """By the model where it has an answer, and otherwise by the analytic covariance."""
    if model and evaluation.ok:
        with suppress(FloatingPointError):
            return model.predict(evaluation, {"mode": mode, "method": method})
    return Prediction(evaluation.covariance, chance_of_failure(evaluation.covariance))


@lru_cache(maxsize=4)
def _loaded(path: Path, _revision: tuple[int, int]) -> LearnedCovariance:
    model = LearnedCovariance()
    model.load(path)
    return model
