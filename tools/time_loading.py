"""Print the best of three times for `load` on simulated CSV files, as a Markdown table."""

import timeit
from functools import partial

import numpy as np
import pandas as pd

from survcore import load


def simulate(n_rows: int, n_columns: int) -> bytes:
    """An ID, a time, a status, and predictors of which a fifth are text with gaps."""
    random = np.random.default_rng(0)
    columns = {
        "id": [f"P{row}" for row in range(n_rows)],
        "time": random.exponential(500, n_rows).round(1),
        "status": random.integers(0, 2, n_rows),
    }
    for place in range(3, n_columns):
        is_number = place % 5
        values = random.normal(size=n_rows).round(4) if is_number else random.choice(["a", "b", "c", "NA"], n_rows)
        columns[f"x{place}"] = values
    return pd.DataFrame(columns).to_csv(index=False).encode()


if __name__ == "__main__":
    print("| Rows | Columns | MB | Seconds |\n|---|---|---|---|")
    for shape in ((10_000, 50), (100_000, 50), (1_000_000, 10), (200, 5000)):
        data = simulate(*shape)
        seconds = min(timeit.repeat(partial(load, data), number=1, repeat=3))
        print(f"| {shape[0]:,} | {shape[1]:,} | {len(data) / 2**20:.0f} | {seconds:.2f} |")
