"""How far a registration can be trusted: its features, and the learned correction of its covariance."""
