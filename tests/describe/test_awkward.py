"""Curves, groups and ratios on awkward cohorts whose truth is known."""

import numpy as np
import pandas as pd
import pytest

from survcore import Analysis, InputError, Settings, hazard_ratios, load_sample, outcome, restricted_mean
from survcore.analysis import steps
from survcore.cohort.time_scale import TimeScale
from survcore.cohort.wording import short_number
from survcore.describe.groups import compare_by
from survcore.report.blocks import Chart, Table
from tests.describe.samples import breast, cohort_of
from tests.describe.test_chapters import blocks_of, censoring, groups, ratios, shown


def followed(failure, dropout):
    return outcome(np.minimum(failure, dropout), failure <= dropout)


def competing(rng, dropout, entry=None):
    """Everyone has the same risks. The outcomes, and who lived to enter."""
    own, other = rng.exponential([[8], [5]], (2, len(dropout)))
    time = np.minimum.reduce([own, other, dropout])
    seen = time > (0 if entry is None else entry)
    return outcome(time, time == own, time == other, entry)[seen], seen


@pytest.mark.parametrize("cause", ["entry", "censoring"])
@pytest.mark.parametrize("kind", ["category", "number"])
def test_fine_gray_finds_nothing_where_only_observation_differs(cause, kind):
    rng, n = np.random.default_rng(0), 8000
    x = rng.normal(size=n) if kind == "number" else rng.choice([-1, 1], n)
    dropout = rng.exponential(6 * np.exp(x * (cause == "censoring")))
    entry = rng.uniform(0, 4, n) * (rng.normal(size=n) < x) if cause == "entry" else None
    y, seen = competing(rng, dropout, entry)
    found = hazard_ratios(pd.DataFrame({"x": x if kind == "number" else x.astype(str)})[seen], y, subdistribution=True)
    assert found.table["lower"].item() < 1 < found.table["upper"].item() < 1.25


def test_fine_gray_by_class_solves_the_score_equation_with_each_groups_own_weights():
    rng, n = np.random.default_rng(1), 300
    short = np.arange(n) % 2 == 1
    y, _ = competing(rng, np.where(short, rng.uniform(1, 6, n), rng.uniform(7, 12, n)))
    ratio = hazard_ratios(short[:, None] * 1.0, y, subdistribution=True).table["hazard_ratio"].item()

    def weighted(own, time):
        """Gray's risk set: the number at risk, times one minus the risk, over the share free of both events."""
        free, risk = 1.0, 0.0
        for earlier in np.sort(own[(own["time"] < time) & (own["event"] | own["competing"])], order="time"):
            step = free / np.sum(own["time"] >= earlier["time"])
            free, risk = free - step, risk + step * earlier["event"]
        return np.sum(own["time"] >= time) * (1 - risk) / (free or 1)

    sizes = np.array([[weighted(y[~short], t), ratio * weighted(y[short], t)] for t in y["time"][y["event"]]])
    assert np.sum(sizes[:, 1] / sizes.sum(axis=1)) == pytest.approx(np.sum(y["event"] & short))


def test_one_competing_death_among_the_first_entrants_does_not_move_fine_gray():
    rng, n = np.random.default_rng(0), 1500
    y, _ = competing(rng, rng.uniform(7, 12, n), rng.uniform(1, 3, n))
    x = np.arange(len(y))[:, None] % 2 * 1.0
    before = hazard_ratios(x[2:], y[2:], subdistribution=True)
    y[:2] = [(False, 9, False, 0), (False, 0.5, True, 0)]
    after = hazard_ratios(x, y, subdistribution=True)
    assert after.start > 1
    assert after.table["hazard_ratio"].item() == pytest.approx(before.table["hazard_ratio"].item(), 0.05)


def test_fine_gray_is_withheld_where_no_time_is_shared():
    rng, n = np.random.default_rng(0), 600
    entry = np.repeat([0.0, 20], n // 2)
    y, _ = competing(rng, rng.uniform(1, 9, n))
    y = outcome(y["time"] + entry, y["event"] & (entry == 0), y["competing"], entry)
    text = shown(blocks_of(ratios, cohort_of(y, era=entry, noise=rng.normal(size=n)), group="noise"))
    assert "Fine and Gray's ratios cannot be estimated" in text
    assert "Fine-Gray ratio" not in text


def test_a_small_late_level_has_no_fine_gray_ratio_and_moves_no_other():
    rng, n = np.random.default_rng(0), 600
    late = np.arange(n) < 25
    y, seen = competing(rng, rng.uniform(7, 12, n), late * 2.0)
    X = pd.DataFrame({"site": np.where(late, "late", "usual"), "age": rng.normal(size=n)})[seen]
    found = hazard_ratios(X, y, subdistribution=True)
    assert found.start == 0
    assert ["entered too late" in reason for reason in found.table["reason"]] == [True, False]


def test_a_headline_agrees_with_its_own_numbers():
    rng, disputes = np.random.default_rng(3), 0
    for _ in range(60):
        arm = np.arange(40) < 6
        y = followed(rng.exponential(np.where(arm, 0.4, 1)), 1.5)
        analysis = Analysis(b"", cohort_of(y, arm=pd.Categorical(np.where(arm, "b", "a"))))
        found = steps.comparison(analysis).get()
        if (found.test.p < 0.05) != (found.ratios.table["p"].item() < 0.05):
            disputes += 1
            assert "but the tests disagree" in blocks_of(groups[:1], analysis)[0].text
    assert disputes


def with_late_group(size):
    y = load_sample("myeloma").y
    sex = np.where(np.arange(len(y)) % 2, "F", "M").astype(object)
    sex[np.flatnonzero((y["entry"] > 500) & (y["entry"] < 1700) & (y["time"] > 1900) & (sex == "M"))[:size]] = "Other"
    return y, sex


@pytest.mark.parametrize("size", [1, 4, 30])
def test_a_small_late_group_does_not_move_the_others(size):
    y, sex = with_late_group(size)
    found = restricted_mean(y, 1826, sex)
    assert found.table.loc["F", "mean"] == pytest.approx(restricted_mean(y[sex == "F"], 1826).table["mean"].item())
    late = found.table.loc["Other", "start"]
    assert found.start == 0 < late == found.differences.loc["Other", "start"]
    together = restricted_mean(y, 1826, sex, start=late)
    np.testing.assert_allclose(found.differences.loc["Other"], together.differences.loc["Other"])


def test_a_small_group_with_short_follow_up_does_not_end_the_comparison():
    cohort = breast()
    arm = np.where(cohort.y["time"] < 20, "brief", cohort.X["hormone"])
    table = restricted_mean(cohort.y, 1826, arm).table
    assert table["mean"].isna().to_dict() == {"No": False, "Yes": False, "brief": True}


def test_a_chosen_start_is_in_every_label_and_holds_for_the_test():
    cohort = breast()
    later = cohort.subset(cohort.y["time"] > 500)
    assert compare_by(cohort, "hormone", start=500).test == pytest.approx(compare_by(later, "hormone").test)
    means = restricted_mean(cohort.y, 1826, start=500).table["mean"].item()
    assert means == pytest.approx(restricted_mean(later.y, 1826).table["mean"].item())
    blocks = blocks_of(groups, cohort, group="hormone", curves_from=500)
    tables = {block.name: block for block in blocks if isinstance(block, Table)}
    for name in "Survival by group", "Differences between groups":
        assert tables[name].full["Measure"].str.endswith("if event-free at 500 time units").all()
        assert "if event-free at 500" in tables[name].shown.to_csv()
    assert "if event-free at 500" in blocks[0].text
    assert "event-free" in next(block for block in blocks if isinstance(block, Chart)).figure.layout.yaxis.title.text
    with pytest.raises(InputError, match="before follow-up ends"):
        restricted_mean(cohort.y, 1826, start=9000)


def test_a_late_group_has_its_condition_beside_its_name():
    y, sex = with_late_group(30)
    assert "Other, if event-free at" in shown(blocks_of(groups, cohort_of(y, sex=pd.Categorical(sex))))


@pytest.mark.parametrize("mean", [30, 1])
def test_limits_hold_for_a_small_arm_with_few_events_or_few_survivors(mean):
    rng, false, held = np.random.default_rng(0), [], []
    for _ in range(150):
        found = restricted_mean(followed(rng.exponential(mean, 200), 6), 5, ["A"] * 188 + ["B"] * 12)
        apart, small = found.differences.iloc[0], found.table.loc["B"]
        assert (apart["p"] < 0.05) == (not apart["lower"] < 0 < apart["upper"])
        false.append(apart["p"] < 0.05)
        held.append(small["lower"] < -mean * np.expm1(-5 / mean) < small["upper"])
    assert np.mean(false) < 0.08
    assert np.mean(held) > 0.92


def skewed(rng, n=800):
    """Hazards are proportional in the marker's logarithm. The treatment does nothing, and goes to the sicker."""
    z = rng.normal(size=n)
    treated = pd.Categorical(np.where(z + rng.normal(size=n) > 0, "Yes", "No"))
    y = followed(rng.exponential(6 / np.exp(0.8 * z)), rng.uniform(2, 10, n))
    return cohort_of(y, crp=np.exp(1.5 + 1.2 * z), age=rng.normal(60, 9, n), treated=treated)


def test_a_skewed_marker_bends_and_is_neither_changing_nor_a_confounder():
    rng = np.random.default_rng(0)
    found = [hazard_ratios(cohort.X, cohort.y) for cohort in (skewed(rng) for _ in range(15))]
    assert sum(each.bending == ["crp"] for each in found) >= 13
    assert sum(bool(each.changing) for each in found) <= 3
    assert sum(each.tests["treated"] < 0.01 for each in found) >= 13
    assert sum("treated" in each.related for each in found) <= 2


def test_an_effect_that_fades_is_changing_and_does_not_bend():
    rng, found = np.random.default_rng(0), []
    for z in rng.normal(size=(10, 500)):
        early = rng.exponential(4 / np.exp(z))
        failure = np.where(early < 1.5, early, 1.5 + rng.exponential(4, 500))
        found.append(hazard_ratios(pd.DataFrame({"z": z}), followed(failure, rng.uniform(2, 10, 500))))
    assert all(each.changing == ["z"] for each in found)
    assert sum(bool(each.bending) for each in found) <= 2


def test_the_ratios_that_a_curve_would_give_are_shown():
    cohort = skewed(np.random.default_rng(0))
    curved = hazard_ratios(cohort.X, cohort.y, splines=["crp"])
    assert curved.bending == []
    warning = blocks_of(ratios, cohort)[1].text
    assert "fails for crp" in warning
    assert f"to {curved.table['hazard_ratio'].iloc[-1]:.2f} for treated" in warning


def test_a_number_that_is_mostly_zero_can_have_a_curve():
    rng = np.random.default_rng(0)
    dose = rng.exponential(10, 2000) * (rng.random(2000) < 0.25)
    found = hazard_ratios(pd.DataFrame({"dose": dose}), followed(rng.exponential(1 / (1 + dose)), 2), splines=["dose"])
    row = found.table.iloc[0]
    assert row["reference"] == "0"
    assert row["hazard_ratio"] == pytest.approx(1 + float(row["level"]), 0.25)


def test_a_model_that_is_too_large_says_so():
    rng = np.random.default_rng(0)
    cohort = cohort_of(
        outcome(rng.random(120), np.arange(120) < 17), **{f"x{i}": rng.normal(size=120) for i in range(12)}
    )
    assert "too large for the data (17 events for 12 coefficients)" in blocks_of(ratios, cohort)[0].text


def test_an_end_of_follow_up_does_not_shorten_median_follow_up():
    assert steps.follow_up(Analysis.from_sample("gbsg2", end="2 years")).get().median_follow_up() == 1645


@pytest.mark.parametrize("settings", [Settings(), Settings(survival_times=(1826.25,))])
def test_a_death_on_the_fifth_anniversary_is_within_five_years(settings, tmp_path):
    start = pd.date_range("2003-06-01", periods=40)
    end = start + pd.DateOffset(years=5)
    assert set((end - start).days) == {1827}
    dead = np.arange(40) < 10
    last = end.where(dead, end + pd.DateOffset(years=2))
    table = {"diagnosis_date": start, "last_contact_date": last, "dead": dead * 1, "age": 40 + np.arange(40) * 7 % 31}
    pd.DataFrame(table).to_csv(tmp_path / "dates.csv", index=False)
    blocks = blocks_of(censoring, Analysis.from_file(tmp_path / "dates.csv", settings))
    assert next(block for block in blocks if isinstance(block, Table)).shown["At 5 years"].item().startswith("75%")
    assert "Not tabulated" not in shown(blocks)


def test_a_year_has_no_comma_and_a_time_has():
    assert [short_number(1988), short_number(4200), TimeScale("days").format(1988)] == ["1988", "4,200", "1,988 days"]
