"""Covariance models with random weights, and evaluations to feed them."""

import numpy as np

from mola_lo_py.uncertainty.evaluation import Evaluation, FeatureSet
from mola_lo_py.uncertainty.model import Inputs, Linear, Model, NormGelu


def feature_set(count):
    return FeatureSet(7, tuple(f"f{index}" for index in range(count)))


def random_model(rng, features, hidden_widths):
    """One member for each list of widths. It uses all features but one, in an order of its own."""
    names = [str(name) for name in rng.permutation(features.names[1:])]
    median, mean = rng.normal(size=(2, len(names)))
    context = [("mode", ["pair", "step", "twist"]), ("sensor", ["ré"])]
    inputs = Inputs(names, median, mean, rng.uniform(0.2, 2, len(names)), features.names[:2], context, 3.0)

    def linear(rows, columns):
        return Linear(rng.normal(size=(rows, columns)) / np.sqrt(columns), rng.normal(size=rows) / 3)

    members = []
    for widths in hidden_widths:
        layers, width = [], inputs.width
        for units in widths:
            layers += [linear(units, width), NormGelu(*rng.normal(size=(2, units)))]
            width = units
        members.append([*layers, linear(22, width)])
    return Model(features.version, "random, año 2027", inputs, 1e-5, members)


def random_evaluation(rng, features):
    cholesky = 0.01 * (np.tril(rng.normal(size=(6, 6)), -1) + np.diag(rng.uniform(0.5, 2, 6)))
    values = rng.normal(size=len(features.names)) * 3
    missing = rng.random(len(values)) < 0.3
    values[missing] = rng.choice([np.nan, np.inf, -np.inf], missing.sum())
    return Evaluation(cholesky @ cholesky.T, cholesky, features, values, ok=True)
