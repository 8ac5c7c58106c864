"""Results as Markdown."""

import pandas as pd

from survcore.cohort.wording import short_number


def print_table(title, table, decimals=None):
    """With its index as the first column. By default numbers get about three significant digits."""

    def cell(value):
        if pd.isna(value):
            return "–"
        if isinstance(value, float) and decimals is not None:
            return f"{value:.{decimals}f}"
        return short_number(value) if isinstance(value, int | float) else str(value)

    rows = [[table.index.name or "", *table.columns], ["---"] * (1 + table.shape[1]), *table.itertuples(name=None)]
    print(f"\n{title}\n", *(f"| {' | '.join(map(cell, row))} |" for row in rows), sep="\n", flush=True)
