"""`make bench [ONLY="name ..."]`: prints the tables of docs/performance.md and docs/cascade.md."""

import importlib
import os
import sys

BENCHMARKS = [
    "imports",
    "steady_state",
    "planning",
    "interfaces",
    "long_term",
    "streams",
    "recordings",
    "faults",
    "own_dynamics",
    "monitoring",
    "soak",
    "capacity",
    "cascade",
    "cascade_paper",
]

if __name__ == "__main__":
    os.environ |= dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
    for name in sys.argv[1:] or BENCHMARKS:
        importlib.import_module(f"tests.benchmarks.{name}").main()
