"""PyPI catsim, the other project of that name: the same test, without content control or field testing."""

import json
import sys
import time

import numpy as np
from catsim.estimation import NumericalSearchEstimator
from catsim.initialization import FixedPointInitializer
from catsim.selection import RandomesqueSelector
from catsim.simulation import Simulator
from catsim.stopping import ConfidenceIntervalStopper

job = np.load(sys.argv[1])
b, theta = job["b"], job["theta"][:40]
simulator = Simulator(np.column_stack([b * 0 + 1, b, b * 0, b * 0 + 1]), theta)
stopper = ConfidenceIntervalStopper([-0.55], min_items=60, max_items=250)
start = time.process_time()
simulator.simulate(FixedPointInitializer(0), RandomesqueSelector(5), NumericalSearchEstimator(tol=1e-3), stopper)
print(json.dumps({"per_cpu_second": len(theta) / (time.process_time() - start)}))
