"""Finding a cloud's pose when the prediction may be metres off."""
import numpy as np
from mola_lo_py.registration.solver import *

def search(solver, matchers, cloud, T, reach_m):
    prior = GaussianPrior(T, np.diag(np.repeat((1 / reach_m**2, 10.0, 1.0, 1.0), 3)))
    solution = solver.solve(matchers, cloud.at_most(1000), T, reach_m, [prior])
    return solution.T if solution.fit.pairs >= LEAST_PAIRS else None
