"""Run every timing, each in a process of its own: python -m benchmarks [NAME ...]"""

import subprocess
import sys

from esci_mlops._plumbing.environment import silence_libraries
from esci_mlops.systems import Hosting

TIMINGS = [
    *["cross_encoder_cpu", "cross_encoder_int8", "cross_encoder_gpu", "readout", "hosted_api"],
    *["training_steps", "bootstraps", "compare_runs", "bm25_scoring", "bm25_retrieval", "commands"],
    "serving",
]

silence_libraries()
print(Hosting.this_cpu().device)
failed = []
for name in sys.argv[1:] or TIMINGS:
    print(f"\n=== {name}", flush=True)
    if subprocess.call([sys.executable, "-m", f"benchmarks.{name}"]):
        failed.append(name)
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
