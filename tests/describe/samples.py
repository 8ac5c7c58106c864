"""Two samples under short names, as the R commands in these tests see them.

g <- read.csv("sample_data/gbsg2.csv")
names(g) <- c("id", "time", "status", "age", "meno", "hormone", "size", "grade", "nodes", "pgr", "er")
g$event <- g$status == "Yes"; g$entry <- floor(g$time * (g$id %% 4) / 5)
p <- read.csv("sample_data/pbc.csv")[, c(1:5, 10, 11)]
names(p) <- c("id", "time", "status", "age", "sex", "oedema", "bili")
p$cause <- match(p$status, c("Dead", "Transplant"), 0); p$entry <- floor(p$time * (p$id %% 4) / 5)
"""

import numpy as np
import pandas as pd

from survcore import Cohort, outcome
from survcore.importer.samples import SAMPLES


def cohort_of(y, **columns):
    return Cohort(pd.DataFrame(columns), y, np.arange(len(y)).astype(str))


def breast(late=False):
    names = ["id", "time", "status", "age", "meno", "hormone", "size", "grade", "nodes", "pgr", "er"]
    table = pd.read_csv(SAMPLES["gbsg2"].path).set_axis(names, axis=1)
    return _cohort(table, outcome(table["time"], table["status"] == "Yes", entry=_entry(table, late)))


def liver(late=False, yearly=False):
    table = pd.read_csv(SAMPLES["pbc"].path, keep_default_na=False).iloc[:, [0, 1, 2, 3, 4, 9, 10]]
    table = table.set_axis(["id", "time", "status", "age", "sex", "oedema", "bili"], axis=1)
    time, status = np.ceil(table["time"] / 365) if yearly else table["time"], table["status"]
    return _cohort(table, outcome(time, status == "Dead", status == "Transplant", _entry(table, late)))


def _entry(table, late):
    return table["time"] * (table["id"] % 4) // 5 if late else None


def _cohort(table, y):
    columns = table.iloc[:, 3:].items()
    return cohort_of(y, **{name: each.astype("category" if each.dtype == object else float) for name, each in columns})
