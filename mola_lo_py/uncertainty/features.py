"""The features that our evaluator computes."""

from mola_lo_py.uncertainty.evaluation import FeatureSet

FEATURES = FeatureSet(1001, ("log_pairings", "log_residual_variance"))
