"""Times reading a CSV against pandas.read_csv: python benchmarks/reading.py [MEGABYTES]"""

import argparse
import tempfile
from functools import partial
from pathlib import Path
from timeit import timeit

import numpy as np
import pandas as pd

from resample_pipeline.data.reading.read_options import ReadOptions
from resample_pipeline.data.reading.table import Table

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
    parser.add_argument("megabytes", type=float, nargs="?", default=1000)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    pairs = {
        "Read": (pd.read_csv, read),
        "Read, and make numbers or levels of every column": (
            partial(pd.read_csv, dtype={"region": "category", "store": "category"}),
            read_and_type,
        ),
    }
    print(f"| {options.megabytes:,g} MB of CSV | pandas {pd.__version__}, s | Ours, s | Ratio |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        write_table(path := Path(folder) / "table.csv", options.megabytes)
        for name, readers in pairs.items():
            times = [[timeit(partial(reader, path), number=1) for reader in readers] for _ in range(options.repeats)]
            theirs, ours = np.min(times, axis=0)
            print(f"| {name} | {theirs:.2f} | {ours:.2f} | {theirs / ours:.2f} |")


if __name__ == "__main__":
    main()
