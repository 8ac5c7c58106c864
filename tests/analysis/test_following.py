"""A decision stays with its patient, whatever happens to the file."""

import numpy as np
import pandas as pd
import pytest

from survcore import load, open_analysis, save_analysis
from survcore.analysis import Analysis, Review, Upload, correction
from tests.cohorts import analysis_from, as_table, clinical


def upload(table, **options):
    return Upload("mended.csv", table.to_csv(index=False, **options).encode())


def mended(analysis, table, **options):
    return correction.corrected(analysis, upload(table, **options))


def people(tags, rng):
    """`tag` is the truth about who is who. Nothing treats it as an ID."""
    table = as_table(*clinical(len(tags), int(rng.integers(10**6))))
    return table.assign(
        id=[f"P{tag}" for tag in tags], tag=np.asarray(tags) + 0.5, arm=rng.choice(["A", "B"], len(tags))
    )


@pytest.mark.parametrize("ids", ["named", "absent", "counting rows", "partly blank"])
@pytest.mark.parametrize("seed", range(3))
def test_no_sequence_of_steps_moves_or_loses_a_decision(ids, seed):
    rng = np.random.default_rng(seed)

    def as_file(table):
        if ids == "absent":
            return table.drop(columns="id")
        blanked = table["id"].where(table["tag"] % 7 > 1)
        return table.assign(id={"named": table["id"], "partly blank": blanked}.get(ids, range(1, len(table) + 1)))

    table, made, edited = people(range(50), rng), {}, set()
    id_column = "" if ids == "absent" else "id"
    analysis = analysis_from(as_file(table), id=id_column, time="days", event="died", predictors=["marker", "stage"])
    for step in range(30):
        action = rng.choice(["review", "review", "upload", "choose", "save"])
        if action == "review":
            patient = rng.choice(analysis.cohort.ids)
            tag = float(analysis.records.values(patient)["tag"])
            note = f"{tag} at step {step}"
            if earlier := analysis.reviews.get(patient):
                del made[earlier.note]
            analysis.review(patient, rng.choice(["keep", "check", "exclude"]), note)
            made[note] = tag, analysis.reviews[patient].decision
        elif action == "upload":
            table = pd.concat(
                [table.sample(len(table) - 2, random_state=rng), people([100 + 2 * step, 101 + 2 * step], rng)]
            )
            table = table.reset_index(drop=True)
            table.loc[:2, "days"] += 1
            edited |= set(table["tag"][:3])
            analysis = mended(analysis, as_file(table))
        elif action == "choose":
            choices = analysis.cohort.choices | {"where": [{}, {"arm": ["A"]}, {"arm": ["B"]}][rng.integers(3)]}
            analysis = analysis.reread(load(analysis.data, name="trial.csv", **choices))
        else:
            analysis = open_analysis(save_analysis(analysis))

        for patient, review in analysis.reviews.items():
            record = analysis.records.values(patient)
            assert (float(record["tag"]), review.decision) == made[review.note]
            assert bool(analysis.changed_since_review(patient)) == (record["days"] != review.values["days"])
        lost = [review.note for _, review in analysis.unplaced]
        assert sorted([review.note for review in analysis.reviews.values()] + lost) == sorted(made)
        for note in lost:
            assert made[note][0] not in set(table["tag"]) or (ids != "named" and made[note][0] in edited)


@pytest.fixture
def table():
    return as_table(*clinical(60))


def test_a_corrected_file_keeps_the_reading_and_lists_what_changed(table):
    analysis = analysis_from(table, where={"stage": ["I", "III"]}, exclude=["noise"], references={"stage": "III"})
    analysis.change(group="stage", horizon=30.0)
    analysis.review("P2", "exclude", "Typing error?")
    changed = table.drop(5).assign(remark="seen").iloc[::-1, ::-1]
    changed.loc[2, "days"] = 77.0
    after = mended(analysis, pd.concat([changed, changed.head(1).assign(id="new", days=5)]))
    assert (after.settings, after.reviews) == (analysis.settings, analysis.reviews)
    assert (sorted(after.cohort.X), after.cohort.subgroup) == (["marker", "stage"], analysis.cohort.subgroup)
    assert after.cohort.X["stage"].cat.categories[0] == "III"
    assert after.changed_since_review("P2") == {"days": (str(table.loc[2, "days"]), "77.0")}
    found = correction.changes(analysis.records, after.records)
    assert (found.added.values.tolist(), found.removed.values.tolist()) == ([["new", 61]], [["P5", 7]])
    assert found.cells.values.tolist() == [["P2", 58, "days", str(table.loc[2, "days"]), "77.0"]]
    assert found.new_columns == ["remark"]


def test_saving_again_from_a_spreadsheet_changes_no_cell(table):
    analysis = analysis_from(table.round(2).drop(columns="id"))
    analysis.review("7", "keep")
    after = mended(analysis, table.round(2).drop(columns="id"), float_format="%.3f")
    assert (after.reviews, after.changed_since_review("7")) == ({"7": Review("keep")}, {})


def test_deleting_one_of_two_copies_does_not_exclude_the_other(table):
    table = table.drop(columns="id")
    analysis = analysis_from(pd.concat([table, table.head(1)]), duplicates="keep")
    analysis.review("1", "exclude", "Entered twice")
    after = mended(analysis, table)
    assert (after.reviews, len(after.unplaced)) == ({}, 1)
    assert mended(after, table.iloc[::-1]).reviews == {}


def test_a_patient_who_returns_gets_their_decision_back(table):
    analysis = analysis_from(table)
    analysis.review("P4", "check", "Consent?")
    without = mended(analysis, table.drop(4))
    assert without.reviews == {}
    assert mended(without, table).reviews == analysis.reviews


def test_another_site_with_the_same_ids_is_no_correction(table):
    analysis = analysis_from(table)
    assert not correction.same_people(analysis, mended(analysis, as_table(*clinical(60, seed=1))))
    followed_longer = table.assign(days=table["days"] + 365, died=1 - table["died"] * (table.index % 2))
    assert correction.same_people(analysis, mended(analysis, followed_longer))


def test_a_patient_with_several_rows_has_one_record(table):
    visits = pd.concat([table.assign(visit="first"), table.assign(visit="second")])
    analysis = analysis_from(visits)
    analysis.review("P9", "keep")
    assert analysis.reviews["P9"].values["visit"] == "first | second"
    assert not mended(analysis, visits.iloc[::-1]).changed_since_review("P9")


def test_in_a_table_of_counts_each_patient_keeps_their_own_decision():
    counts = pd.DataFrame({"days": [5, 9, 14, 20], "died": [1, 0, 1, 0], "arm": list("ABBA"), "n": [3, 8, 4, 6]})
    analysis = analysis_from(counts, count="n")
    analysis.review("5", "exclude")
    assert analysis.reviews["5"].values["days"] == "9"
    assert analysis.reread(load(analysis.data, count="n", where={"arm": ["B"]})).excluded_ids == {"5"}
    assert mended(analysis, counts.iloc[::-1]).excluded_ids == {"12"}


def test_editing_a_note_does_not_confirm_a_changed_record(table):
    analysis = analysis_from(table)
    analysis.review("P2", "exclude", "Typing error?")
    after = mended(analysis, table.assign(days=table["days"] + 1))
    after.write_note("P2", "Asked the site")
    assert after.reviews == {"P2": Review("exclude", "Asked the site")}
    assert list(after.changed_since_review("P2")) == ["days"]
    after.write_note("P3", "Seen")
    assert after.reviews["P3"] == Review("note", "Seen")
    after.write_note("P3", "")
    after.write_note("P2", "")
    assert after.reviews == {"P2": Review("exclude")}


def dated(table):
    entered = pd.Timestamp("2015-01-01") + pd.to_timedelta(np.arange(len(table)) * 11, "D")
    return table.drop(columns="days").assign(
        id=[f"{3 * number + 1:04}" for number in range(len(table))], entered=entered,
        last_seen=entered + pd.to_timedelta(table["days"], "D"), smoker=table["noise"] > 0,
        crp=["<0.1", None, *np.arange(2, len(table)) / 4],
    )  # fmt: skip


def saved_again(table, **options):
    """As a spreadsheet leaves it: no leading zeros, nine decimals, its own dates, and TRUE for True."""
    table = table.round(9).assign(smoker=table["smoker"].astype(str).str.upper())
    if "decimal" in options:
        table["crp"] = table["crp"].map(lambda cell: cell and str(cell).replace(".", ","))
    return upload(table.assign(id=table["id"].astype(int)) if "id" in table else table, **options)


@pytest.mark.parametrize("with_ids", [True, False])
@pytest.mark.parametrize(
    "options",
    [{"date_format": "%m/%d/%Y"}, {"date_format": "%d-%b-%y"}, {"date_format": "%d.%m.%Y", "sep": ";", "decimal": ","}],
)
def test_cells_are_compared_by_what_they_mean(table, with_ids, options):
    table = dated(table).drop(columns=[] if with_ids else "id")
    data = upload(table, na_rep="NA").data
    analysis = Analysis(data, load(data, start="entered", time="last_seen", event="died", id="id" * with_ids))
    for patient in analysis.cohort.ids[:4]:
        analysis.review(patient, "exclude")
    after = correction.corrected(analysis, saved_again(table.iloc[::-1], **options))
    found = correction.changes(analysis.records, after.records)
    assert (len(found.added), len(found.removed), len(found.cells)) == (0, 0, 0)
    assert correction.same_people(analysis, after)
    assert after.excluded_ids == set(after.cohort.ids[-4:])
    assert not any(map(after.changed_since_review, after.reviews))


def test_real_changes_show_among_cells_that_are_written_anew(table):
    table = dated(table)
    data = upload(table).data
    analysis = Analysis(data, load(data, start="entered", time="last_seen", event="died", id="id"))
    analysis.review("0001", "keep")
    table.loc[0, ["crp", "last_seen"]] = 0.1, table.loc[0, "last_seen"] + pd.Timedelta(days=1)
    table.loc[5, "marker"] += 1e-7
    after = correction.corrected(analysis, saved_again(table, date_format="%d/%m/%Y"))
    cells = correction.changes(analysis.records, after.records).cells
    assert cells[["Patient ID", "Column"]].values.tolist() == [["1", "last_seen"], ["1", "crp"], ["16", "marker"]]
    assert list(after.changed_since_review("1")) == ["last_seen", "crp"]


def test_ids_that_differ_only_in_zeros_are_not_mixed_up(table):
    table = table.assign(id=["007", "07", *table["id"][2:]])
    analysis = analysis_from(table, id="id")
    analysis.review("007", "exclude")
    assert mended(analysis, table.drop(0)).reviews == {}
    assert mended(analysis, table.drop(0).replace({"07": "7"})).reviews == {}
