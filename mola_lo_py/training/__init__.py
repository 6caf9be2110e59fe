"""Making the covariance model: varied simulated trials, examples from any run with truth, and the fit."""
