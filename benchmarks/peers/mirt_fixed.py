"""PyPI mirt's fixed-item calibration of Rasch items, without standard errors."""

import json
import sys
import time

import numpy as np
from mirt.models import OneParameterLogistic
from mirt.utils.calibration import fixed_item_calibration

job = np.load(sys.argv[1])
matrix, anchors = np.nan_to_num(job["matrix"], nan=-1).astype(int), job["anchors"]
model = OneParameterLogistic(n_items=matrix.shape[1])
start = time.perf_counter()
fixed_item_calibration(matrix, model, list(range(len(anchors))), {"difficulty": anchors}, compute_standard_errors=False)
print(json.dumps({"seconds": time.perf_counter() - start}))
