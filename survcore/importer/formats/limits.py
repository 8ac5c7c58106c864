"""The largest input that is read. Each reader checks these before it builds a table."""

from survcore.runtime import InputError

MAX_BYTES = 200 * 2**20
MAX_UNPACKED_BYTES = 500 * 2**20
MAX_ROWS = 1_000_000
MAX_COLUMNS = 30_000
MAX_CELLS = 100_000_000
HEAD_ROWS = 100  # the header is looked for among these


def check_size(n_bytes: int) -> None:
    if n_bytes > MAX_BYTES:
        raise InputError(f"The file is over the limit of {MAX_BYTES >> 20} MB. Save only the columns that you need.")


def check_shape(n_rows: int, n_columns: int) -> None:
    for found, limit, what in (
        (n_rows, MAX_ROWS, "rows"),
        (n_columns, MAX_COLUMNS, "columns"),
        (n_rows * n_columns, MAX_CELLS, "cells"),
    ):
        if found > limit:
            raise InputError(
                f"The table has more than the limit of {limit:,} {what}. "
                "Save a copy with only the rows and columns that you need."
            )
