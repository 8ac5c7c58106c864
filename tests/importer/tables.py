"""Small invented tables."""

import numpy as np
import pandas as pd

from survcore import load


def text(*lines):
    return "\n".join(lines).encode()


def csv(frame, **options):
    return frame.to_csv(index=False, **options).encode()


def read(choices=None, /, **columns):
    return load(csv(pd.DataFrame(columns)), **(choices or {}))


def trial(n=200, seed=0):
    """A study that closes, in which age predicts death."""
    random = np.random.default_rng(seed)
    age = random.integers(40, 85, n)
    death, closing = random.exponential(1500 * np.exp((60 - age) / 15)).round() + 1, random.integers(800, 2500, n)
    return pd.DataFrame({
        "id": [f"P{number:03}" for number in range(n)],
        "time": np.minimum(death, closing).astype(int),
        "status": (death <= closing).astype(int),
        "age": age,
        "albumin": random.normal(3.8, 0.4, n).round(2),
        "arm": random.choice(["Placebo", "Drug"], n),
    })  # fmt: skip


def dates(days, pattern="%Y-%m-%d"):
    """Each patient's date, so many days after their entry."""
    entry = pd.Timestamp("2010-01-01") + pd.to_timedelta(np.arange(len(days)) * 11, "D")
    return np.array((entry + pd.to_timedelta(np.asarray(days), "D")).strftime(pattern))


def told(result):
    return "\n".join(map(str, result.notes))


def assert_same(cohort, other):
    np.testing.assert_array_equal(cohort.y, other.y)
    np.testing.assert_array_equal(cohort.ids, other.ids)
    pd.testing.assert_frame_equal(cohort.X, other.X.set_axis(cohort.X.columns, axis=1))


def assert_outcome(cohort, frame):
    assert cohort.y.tolist() == list(zip(frame["status"] == 1, frame["time"], strict=True))
