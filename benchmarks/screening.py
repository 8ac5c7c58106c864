"""How often the importer finds a column recorded during follow-up, and how often it doubts an honest one.

Needs SurvSet. The simulated columns have names that say nothing.
"""

import re

import numpy as np
import pandas as pd
from SurvSet.data import SurvLoader
from tables import print_table

import survcore
from survcore.importer import Question

SIZES, SEEDS = (60, 200, 1000), 20
TRULY_LATER = {
    "flchain": "chapter",
    "grace": "los",
    "mgus": "pctime pcdx",
    "support2": "adlp dnr sfdm2",
    "vlbw": "pvh ivh ipe pda cld",
    "whas500": "los",
    "Z243": "CouTot",
}


def simulated(n, random):
    risk, stage, entered = random.normal(size=n), random.integers(0, 4, n), random.uniform(0, 1500, n)
    marked, age = random.random(n) < 0.4, random.uniform(40, 80, n)
    death = random.exponential(900 / np.exp(0.9 * risk + 0.9 * marked + 0.5 * (stage - 1.5)))
    closing = np.minimum(1800 - entered, random.exponential(6000, n))
    time, dead, noise = np.minimum(death, closing).round() + 1, death < closing, random.normal(size=n).round(2)
    later = {
        "Age at exit": np.floor(age + time / 365.25),
        "A duration": np.minimum(time, random.exponential(300, n).round()),
        "Cycles of treatment": np.minimum(time // 21, random.choice([4, 6, 8, 12], n)),
        "A cost": (time * random.lognormal(3, 0.7, n)).round(),
        "A measurement at six months": np.where(time > 180, noise, np.nan),
        "A level for early deaths": np.where(dead & (time < 330), "u", random.choice(["v", "w"], n)),
        "A common later treatment": random.exponential(400, n) < time,
        "A rare later treatment": random.exponential(2500, n) < time,
        "An undated relapse": random.random(n) < np.where(dead, 0.7, 0.1),
    }
    honest = [
        np.floor(age), risk, np.exp(-risk), np.where(risk > 0, 0, np.exp(-2 * risk)).round(), marked, stage,
        entered.round(), entered > 750, np.where(entered > 600, noise, np.nan), (entered // 500).astype(str),
    ]  # fmt: skip
    columns = {f"q{place}": values for place, values in enumerate(honest)}
    return pd.DataFrame({"time": time, "dead": dead} | columns), later


def by_simulation():
    found = []
    for n in SIZES:
        for seed in range(SEEDS):
            frame, later = simulated(n, np.random.default_rng(seed))
            noise = pd.DataFrame(np.random.default_rng([seed, 1]).normal(size=(n, 20))).add_prefix("z")
            for kind, values in later.items():
                cohort = read(frame.join(noise).assign(x=values))
                found.append((kind, n, "x" not in cohort.X, "x" not in cohort.X or "x" in cohort.to_confirm))
            found.append(("Honest columns", n, 1 - read(frame).X.shape[1] / (frame.shape[1] - 2), np.nan))
    shares = pd.DataFrame(found, columns=["Column", "n", "Left out or doubtful", "That, or asked about by name"])
    for words in shares.columns[2:]:
        print_table(words, shares.pivot_table(words, "Column", "n", sort=False).add_prefix("n = "), 2)


def read(frame):
    settled = dict.fromkeys(["id", "entry", "count", "weights", "competing_event"], "")
    return survcore.load(frame, time="time", event=frame.columns[1], event_values=[1], duplicates="keep", **settled)


def on_survset():
    loader, rows = SurvLoader(), {}
    for name in loader.df_ds.query("not is_td")["ds"]:
        raw = loader.load_dataset(name)["df"].drop(columns="pid")
        frame = raw[["time", "event", *raw.columns.drop(["time", "event"])]]
        bare = frame.rename(columns=lambda column: re.sub("^(num|fac)_", "", column))
        frame = frame if bare.columns.has_duplicates else bare
        out = set(frame.columns[2:]) - set(read(frame).X) - set(TRULY_LATER.get(name, "").split())
        rows[name] = frame.shape[1] - 2, len(out)
    table = pd.DataFrame(rows, index=["Columns", "Lost"]).T
    for words, part in (("All", table), ("With at most 200 columns", table.query("Columns <= 200"))):
        print(f"{words}: {len(part)} cohorts, {part['Lost'].sum():,} of {part['Columns'].sum():,} columns lost")


def questions_on_survset():
    """What is asked about real cohorts under each coding of the status, and whether the first answer is right."""
    loader, found = SurvLoader(), []
    for name in loader.df_ds.query("not is_td")["ds"]:
        raw = loader.load_dataset(name)["df"].drop(columns="pid").iloc[:, :60]
        for event, censored in (1, 0), (0, 1), (2, 1), (1, 2):
            frame = raw.assign(event=np.where(raw["event"], event, censored))
            choices, topics = {"id": "", "count": "", "duplicates": "keep"}, []
            while True:
                try:
                    right = survcore.load(frame, **choices).choices["event_values"] == [str(event)]
                    break
                except Question as question:
                    choices |= next(iter(question.answers.values()))
                    topics.append(question.topic)
            found.append(
                (
                    f"{event} is the event, {censored} censored",
                    "event_values" in topics,
                    right,
                    "entry" in topics,
                    "weights" in topics,
                )
            )
    columns = ["Coding", "Status asked about", "Suggestion right", "Entry asked about", "Weight asked about"]
    print_table("Cohorts", pd.DataFrame(found, columns=columns).groupby("Coding", sort=False).sum(), 0)


if __name__ == "__main__":
    by_simulation()
    on_survset()
    questions_on_survset()
