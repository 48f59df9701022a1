"""Runs every speed benchmark, each in a new process: uv run python benchmarks

The exit status is 1 if an answer differs from its peer's, or a command misses its goal.
"""

import subprocess
import sys
from pathlib import Path

statuses = []
for name in ("workloads", "trees", "penalised", "commands", "growth", "reading", "matrix"):
    print(f"\n## {name}\n", flush=True)
    statuses.append(subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")], check=False).returncode)
sys.exit(any(statuses))
