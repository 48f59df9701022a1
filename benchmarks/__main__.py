"""Runs every speed benchmark, each in a new process. Some peers are no dependencies of the project.

uv run --with mlforecast --with pyfixest --with wildboottest --with glum python benchmarks

The exit status is 1 if an answer differs from its peer's, or a command misses its goal.
"""

import subprocess
import sys
from pathlib import Path

statuses = []
for script in sorted(Path(__file__).parent.glob("*.py")):
    if script.stem not in ("__main__", "timing"):
        print(f"\n## {script.stem}\n", flush=True)
        statuses.append(subprocess.run([sys.executable, script], check=False).returncode)
sys.exit(any(statuses))
