"""The columns have names that say nothing, so that only their values can give them away."""

import numpy as np
import pandas as pd
import pytest

from survcore import load
from tests.importer.tables import dates, trial

N = 400
TRIAL = trial(N)
TIME, DEAD, AGE = TRIAL["time"].to_numpy(), TRIAL["status"].to_numpy() == 1, TRIAL["age"].to_numpy()
DICE = np.random.default_rng(1)
WAIT, START, NOISE = DICE.exponential(700, N).round() + 1, DICE.integers(0, 2000, N), DICE.normal(size=N).round(2)
RARE_WAIT = DICE.exponential(9000, N).round()

LATER = {
    "the end, beside its start": ({"a": START + TIME, "b": START}, "a"),
    "an age at exit in whole years": ({"a": np.floor(AGE + 0.5 + TIME / 365.25)}, "a"),
    "two parts of the time": ({"a": TIME * (START % 9) // 9 + START % 5, "b": TIME - TIME * (START % 9) // 9}, "ab"),
    "a duration": ({"a": np.minimum(TIME, WAIT // 4)}, "a"),
    "a duration in months": ({"a": (TIME * DICE.random(N) / 30.4).round(1)}, "a"),
    "cycles of 21 days": ({"a": np.minimum(TIME // 21, DICE.integers(4, 30, N))}, "a"),
    "a count of visits": ({"a": DICE.poisson(TIME / 200)}, "a"),
    "a flag that needs time": ({"a": (2 * WAIT < TIME) * 1}, "a"),
    "a measurement at six months": ({"a": np.where(TIME > 180, NOISE, np.nan)}, "a"),
    "a level for those not assessed": ({"a": np.where(TIME > 180, np.where(AGE % 2, "p", "q"), "r")}, "a"),
    "a level for early deaths": ({"a": np.where(DEAD & (TIME < 500), "r", np.where(AGE % 2, "p", "q"))}, "a"),
    "positive only with the event": ({"a": np.where(DEAD & (START % 2), START % 7 + 1, 0)}, "a"),
    "a rare event, its time and its details": (
        {"a": (RARE_WAIT < TIME) * 1, "b": np.where(RARE_WAIT < TIME, RARE_WAIT, np.nan),
         "c": np.where(RARE_WAIT < TIME, NOISE, np.nan)},
        "abc",
    ),
    "a flag and its date": (
        {"a": (RARE_WAIT < TIME) * 1, "b": np.where(RARE_WAIT < TIME, dates(RARE_WAIT), ""),
         "diagnosis date": dates(0 * TIME), "last seen": dates(TIME)},
        ["a", "b", "diagnosis date", "last seen"],
    ),
}  # fmt: skip


@pytest.mark.parametrize("kind", LATER)
def test_later_columns_are_found_by_their_values(kind):
    columns, later = LATER[kind]
    assert set(load(TRIAL.assign(**columns), entry="").X) == {"age", "albumin", "arm", *columns} - set(later)


@pytest.mark.parametrize("values", [WAIT < TIME, np.where(DEAD, START % 10 < 7, START % 10 < 1)])
def test_a_later_flag_that_the_values_do_not_betray_is_asked_about_by_name(values):
    noise = pd.DataFrame(np.random.default_rng(3).normal(size=(N, 30))).add_prefix("g")
    cohort = load(TRIAL.join(noise).assign(a=values))
    assert "a" in cohort.to_confirm[:2] or "a" not in cohort.X


def test_a_later_column_is_found_among_many():
    genes = pd.DataFrame(np.random.default_rng(3).normal(size=(N, 700))).add_prefix("g")
    cohort = load(TRIAL.join(genes.assign(g400=np.minimum(TIME, 3 * WAIT), g600=1.0)))
    assert (set(genes) - set(cohort.X), cohort.to_confirm[0]) == ({"g600"}, "g400")


@pytest.mark.parametrize("seed", range(5))
def test_strong_predictors_and_the_calendar_stay(seed):
    random = np.random.default_rng(seed)
    risk, stage, entered = random.normal(size=600), random.integers(0, 4, 600), random.uniform(0, 1500, 600)
    death = random.exponential(900 / np.exp(risk + 0.7 * (stage - 1.5)))
    frame = trial(600)[["id"]].assign(
        time=np.minimum(death, 1800 - entered).round() + 1, dead=death < 1800 - entered, a=risk, b=stage, c=risk > 0,
        d=entered.round(), h=entered > 750, f=np.where(entered > 600, risk, np.nan), g=(entered // 500).astype(str),
    )  # fmt: skip
    assert load(frame).doubtful == {}
    assert list(load(frame).X) == list("abcdhfg")


@pytest.mark.parametrize("name", ["Post-RT muscle index", "Complicaciones", "Best response", "total costs"])
def test_a_name_alone_raises_a_doubt_that_the_user_settles(name):
    frame = TRIAL.assign(**{name: NOISE})
    assert list(load(frame).doubtful) == [name]
    assert name not in load(frame).X
    for answer in ("include", "exclude"):
        cohort = load(frame, **{answer: [name]})
        assert (cohort.doubtful, name in cohort.X) == ({}, answer == "include")


@pytest.mark.parametrize("name", ["BCR-ABL", "Forced vital capacity", "Cause of cirrhosis", "rel_weight", "IDS", "STS"])
def test_a_word_in_an_honest_name_does_no_harm(name):
    assert name in load(TRIAL.assign(**{name: NOISE + 5})).X


def test_a_flag_and_a_duration_from_the_past_are_not_an_endpoint():
    assert {"smoker", "smoker years"} < set(
        load(TRIAL.assign(**{"smoker": AGE % 2, "smoker years": AGE % 2 * (START % 40)})).X
    )


def test_form_statuses_and_population_flags_are_left_out_and_told():
    cohort = load(TRIAL.assign(labs_complete=AGE % 3, SAFFL=np.where(AGE > 44, "Y", "N")))
    assert list(cohort.X) == ["age", "albumin", "arm"]
    assert "analysis population" in cohort.left_out["SAFFL"]


@pytest.mark.parametrize(
    "name", ["overall treatment time", "Weight at end of therapy", "Highest recorded grade", "Вес после операции"]
)
def test_a_name_that_looks_back_over_treatment_is_doubtful(name):
    assert list(load(TRIAL.assign(**{name: NOISE + 40})).doubtful) == [name]
