"""The learned covariance against another implementation's answers, and against its formulas in plain NumPy."""

import json
from dataclasses import replace

import numpy as np
import pytest
from random_models import feature_set, random_evaluation, random_model
from scipy.special import erf, expit

from mola_lo_py.uncertainty.encoding import Encoder
from mola_lo_py.uncertainty.evaluation import Evaluation, FeatureSet
from mola_lo_py.uncertainty.learned import LearnedCovariance
from mola_lo_py.uncertainty.model import Linear, ModelError
from mola_lo_py.uncertainty.model_file import read_model, to_bytes, write_model

FEATURES = feature_set(5)
CONTEXTS = [{"mode": "step"}, {"mode": "twist", "sensor": "ré"}, {"mode": "unheard-of", "other": "pair"}, {}]


def loaded(model, folder):
    write_model(folder / "model.bin", model)
    learned = LearnedCovariance()
    learned.load(folder / "model.bin", FEATURES)
    return learned


def plain_inputs(inputs, result, context):
    values = np.array([result[name] for name in inputs.names])
    standard = (np.where(np.isfinite(values), values, inputs.median) - inputs.mean) / inputs.std
    flags = [not np.isfinite(result[name]) for name in inputs.indicators]
    one_hot = [context.get(key) == value for key, values in inputs.context for value in values]
    return np.concatenate([standard.clip(-inputs.clip, inputs.clip), flags, one_hot])


def plain_member(layers, h, cholesky):
    for layer in layers:
        if isinstance(layer, Linear):
            h = layer.weight @ h + layer.bias
        else:
            h = (h - h.mean()) / np.sqrt(h.var() + 1e-5) * layer.weight + layer.bias
            h = h * (1 + erf(h / np.sqrt(2))) / 2
    correction = np.diag(np.exp(h[:6]))
    correction[np.tril_indices(6, -1)] = h[6:21]
    return cholesky @ correction @ correction.T @ cholesky.T, expit(h[21])


def test_reproduces_a_separate_implementation(data_dir):
    path = data_dir / "mp2plcov" / "tiny.bin"
    expected = json.loads(path.with_name("expected.json").read_text(encoding="utf-8"))
    features = FeatureSet(expected["feature_version"], ("f3", "unused", "f0", "f4", "f2", "f1"))
    learned = LearnedCovariance()
    learned.load(path, features)
    assert (learned.loaded, learned.note, learned.num_members) == (True, expected["note"], expected["members"])
    for case in expected["cases"]:
        cholesky = np.array(case["L_a"])
        values = np.array([case["features"].get(name) for name in features.names], dtype=float)
        result = Evaluation(cholesky @ cholesky.T, cholesky, features, values, ok=True)
        covariance, probability = learned.predict(result, case["context"])
        np.testing.assert_allclose(covariance, case["sigma"], rtol=1e-5, atol=1e-7 * np.max(case["sigma"]))
        assert probability == pytest.approx(case["failure_probability"], rel=1e-5)
    assert to_bytes(read_model(path)) == path.read_bytes()


@pytest.mark.parametrize("hidden_widths", [[[]], [[8], [3, 17], []], [[64, 48]] * 5])
def test_follows_the_formulas(tmp_path, hidden_widths):
    rng = np.random.default_rng(0)
    model = random_model(rng, FEATURES, hidden_widths)
    learned = loaded(model, tmp_path)
    for context in CONTEXTS * 3:
        result = random_evaluation(rng, FEATURES)
        inputs = plain_inputs(model.inputs, result, context)
        members = [plain_member(layers, inputs, result.cholesky) for layers in model.members]
        covariance, probability = learned.predict(result, context)
        expected = np.mean([each for each, _ in members], axis=0)
        np.testing.assert_allclose(covariance, expected, rtol=0, atol=1e-5 * expected.max())
        np.testing.assert_array_equal(covariance, covariance.T)
        assert probability == pytest.approx(np.mean([each for _, each in members]), abs=1e-5)


def test_encodes_a_batch_for_training():
    rng = np.random.default_rng(1)
    inputs = random_model(rng, FEATURES, [[]]).inputs
    results = [random_evaluation(rng, FEATURES) for _ in CONTEXTS]
    values = np.array([result.values for result in results])
    expected = [plain_inputs(inputs, *row) for row in zip(results, CONTEXTS, strict=True)]
    np.testing.assert_allclose(Encoder(inputs, FEATURES).encode(values, CONTEXTS), expected, rtol=1e-6)
    with pytest.raises(ValueError, match="5 features"):
        Encoder(inputs, FEATURES).encode(values[:, :4], CONTEXTS)


@pytest.mark.parametrize(
    ("features", "cause"),
    [
        (replace(FEATURES, version=8), "feature version is 7"),
        (feature_set(4), "no feature 'f4'"),
        (replace(FEATURES, names=FEATURES.names[1:]), "no feature 'f0'"),  # It has only a missing-value flag.
    ],
)
def test_refuses_a_model_of_other_features(tmp_path, features, cause):
    write_model(tmp_path / "model.bin", random_model(np.random.default_rng(2), FEATURES, [[4]]))
    learned = LearnedCovariance()
    with pytest.raises(ModelError, match=cause):
        learned.load(tmp_path / "model.bin", features)
    with pytest.raises(ModelError, match="feature version is 7"):
        learned.load(tmp_path / "model.bin")
    assert (learned.loaded, learned.note, learned.num_members) == (False, "", 0)


def test_raises_rather_than_guess(tmp_path):
    rng = np.random.default_rng(3)
    model, result = random_model(rng, FEATURES, [[]]), random_evaluation(rng, FEATURES)
    with pytest.raises(ValueError, match="no covariance model"):
        LearnedCovariance().predict(result)
    learned = loaded(model, tmp_path)
    with pytest.raises(ValueError, match="not ok"):
        learned.predict(replace(result, ok=False))
    with pytest.raises(ValueError, match="other features"):
        learned.predict(random_evaluation(rng, feature_set(6)))
    with pytest.raises(ValueError, match="do not fit"):
        learned.predict(replace(result, values=result.values[:2]))
    with pytest.raises(FloatingPointError):
        learned.predict(replace(result, cholesky=np.full((6, 6), np.nan)))
    model.members[0][-1].bias[0] = 1000.0
    with pytest.raises(FloatingPointError):
        loaded(model, tmp_path).predict(result)
