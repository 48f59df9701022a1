"""Times reading a CSV against pandas.read_csv: python benchmarks/reading.py [MEGABYTES]"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from resample_pipeline.data.files import ReadOptions
from resample_pipeline.data.table import Table

BLOCK_ROWS = 20_000


def write_table(path: Path, megabytes: float) -> None:
    """Eight columns of decimals, two of whole numbers and two of levels."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(BLOCK_ROWS, 8)).round(6)).add_prefix("x")
    frame["count"] = random.integers(10**6, size=BLOCK_ROWS)
    frame["age"] = random.integers(90, size=BLOCK_ROWS)
    frame["region"] = random.choice(["north", "south", "east", "west"], BLOCK_ROWS)
    frame["store"] = random.choice([f"store {number}" for number in range(500)], BLOCK_ROWS)
    header, _, block = frame.to_csv(index=False).encode().partition(b"\n")
    with path.open("wb") as file:
        file.write(header + b"\n")
        while file.tell() < megabytes * 1e6:
            file.write(block)


def read(path: Path) -> Table:
    return Table.from_file(path, ReadOptions())


def read_and_type(path: Path) -> list[object]:
    table = read(path)
    return [table.values(name) for name in table.columns]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("megabytes", type=float, nargs="?", default=200)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    readers = {"pandas.read_csv": pd.read_csv, "read": read, "read and type every column": read_and_type}
    seconds = dict.fromkeys(readers, np.inf)
    with tempfile.TemporaryDirectory() as folder:
        write_table(path := Path(folder) / "table.csv", options.megabytes)
        for _ in range(options.repeats):
            for name, reader in readers.items():
                start = time.perf_counter()
                reader(path)
                seconds[name] = min(seconds[name], time.perf_counter() - start)
    print(f"{options.megabytes:g} MB, pandas {pd.__version__}, best of {options.repeats}")
    for name, own in seconds.items():
        print(f"{name:28}{own:7.2f} s{own / seconds['pandas.read_csv']:7.2f} x pandas")


if __name__ == "__main__":
    main()
