"""Every speed figure in docs/benchmarks.md. It takes about half an hour on two cores."""

import subprocess
import sys

from measure import HERE

for name in ("simulation", "rasch", "models", "extracts", "ggum", "features"):
    print(f"== {name}", flush=True)
    subprocess.run([sys.executable, HERE / f"{name}.py"], check=True)
