"""Outliers. Anything that names a patient needs `with_patients`."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from survcore.analysis import Analysis, Review, steps
from survcore.cohort import Cohort
from survcore.cohort.time_scale import TimeScale
from survcore.cohort.wording import count, listing
from survcore.figures.outliers import histogram_figure, overview_figure, statistic_figure
from survcore.outliers import Dbht, ranked_table
from survcore.outliers.flags import FALSE_DISCOVERY_RATE
from survcore.regression.before_and_after import ExclusionComparison, before_and_after
from survcore.report.blocks import Block, Chart, Method, Request, Table, Text, catalogued

LISTED = 20
CAUTION = "Someone always comes first, and even a flag is a reason to check the record, not to remove it."
HISTOGRAMS = "The further blue lies to the right of red, the better a Cox model orders the cohort (C) without this one."
PINTO = (
    "Pinto JD, Carvalho AM, Vinga S. Outlier detection in Cox proportional hazards models based on the concordance "
    "c-index. MOD 2015."
)
OUTSIDE, UNPLACED, LOOK_AGAIN = "Outside this cohort", "Not found in this file", "Look again"
MAX_VALUES = 40
MOST_COLUMNS = 34  # of similar patients' records
BY_CONSTRUCTION = (
    "C rises by construction when the patients who fit worst are left out. That is no "
    "evidence of a better model. Exclude only records that you know to be wrong, and report both results."
)


def dbht_verdict(test: Dbht, row: int) -> str:
    """The statistic, and how sure the rank is."""
    low, high = test.table[["dbht_rank_low", "dbht_rank_high"]].iloc[row]
    sure = "would seldom move this rank" if low == high else f"could rank it {low:,} to {high:,}"
    return f"DBHT statistic {test.table['dbht_statistic'][row]:.1f}. Other resamples {sure}."


def records(cohort: Cohort, rows: np.ndarray, scale: TimeScale) -> pd.DataFrame:
    """These patients' outcomes and predictors. Times are numbers in the file's unit, to be sorted and looked up."""
    chosen, outcome, scale = cohort.subset(rows), cohort.outcome[rows], scale.as_recorded
    happened = np.select([outcome.event, outcome.ended], ["Event", "Competing event"], "Censored")
    table = pd.DataFrame({"Patient": chosen.ids, "Outcome": happened, scale.label: outcome.time})
    if outcome.entry is not None:
        table.insert(2, f"Entry ({scale.name})", outcome.entry)
    return table.join(chosen.X, rsuffix=" (predictor)")


def what_is_reviewed(cohort: Cohort) -> Iterator[Block]:
    if cohort.intervals is not None:
        yield Text("Outlier review uses each patient's first row and first event.", "info")
    if cohort.weights is not None:
        yield Text("Outlier review compares the records in this file, without their sampling weights.", "info")


@catalogued("outliers", "Outlier review", own=("allowed_ranges",))
def screening(request: Request) -> Iterator[Block]:
    found = request.get(steps.outlier_ranking(request.analysis))
    yield Text(found.finding, "finding")
    yield from what_is_reviewed(request.cohort)
    if len(found.values.wrong):
        yield Text(
            f"{found.values.finding} Curves and models use values as typed, unless the patient is excluded.", "warning"
        )
    yield from map(Text, found.values.notes)
    yield Method(
        "Predictors were screened for impossible and contradictory values. Outcomes were screened under an additive "
        "Cox model, on predictions that left each patient out, at a false discovery rate of "
        f"{FALSE_DISCOVERY_RATE:.0%}."
    )
    if not request.with_patients:
        return
    test = request.get(steps.dual_bootstrap(request.analysis))
    cohort, scale = request.analysis.cohort, request.analysis.time_scale.as_recorded
    top = ranked_table(found, cohort, scale, found.order[: max(LISTED, found.table["flagged"].sum())])
    yield Text(CAUTION)
    yield Table("Most unusual", top.join(test.table["dbht_rank"].rename("DBHT rank")).reset_index(drop=True))
    title = "Predicted risk and outcome. A patient far off the scale is drawn at its edge"
    yield Chart("outlier-overview", overview_figure(found, cohort.ids, scale), title)
    yield Text(f"DBHT ranks patient {cohort.ids[test.order[0]]} first. {dbht_verdict(test, test.order[0])}")
    yield from map(Text, test.notes)


@catalogued("dbht", "Dual bootstrap hypothesis test (DBHT)", own=("n_bootstrap",))
def dual_bootstrap(request: Request) -> Iterator[Block]:
    """DBHT's statistic in the cohort, and the samples of the most unusual record. It names nobody."""
    test = request.get(steps.dual_bootstrap(request.analysis))
    first = int(test.order[0])
    highest, typical = test.table["dbht_statistic"][[first, test.typical_row]]
    yield Text(
        "For each record, DBHT compares a Cox model's concordance (C) in bootstrap samples without the record "
        f"(antidote) and with it (poison). Its statistic is {highest:.1f} for the most unusual of the "
        f"{len(test.table):,} records, and {typical:.1f} for a typical one. It grows with the number of samples, so it "
        "ranks records and does not show that any is an outlier."
    )
    yield Chart("dbht-statistics", statistic_figure(test), "DBHT's statistic in all records")
    histograms = histogram_figure(test, first, "The most unusual record")
    yield Chart("outlier-histograms", histograms, "Antidote and poison samples", HISTOGRAMS)
    yield Method(
        f"Patients were also ranked by the dual bootstrap hypothesis test, DBHT {{}} ({test.n_bootstrap:,} samples a "
        "side).",
        (PINTO,),
    )


def exclusion_label(analysis: Analysis) -> list[Block]:
    if not (excluded := len(analysis.excluded_ids)):
        return []
    everyone = len(analysis.cohort)
    if not analysis.applied_exclusions:
        text = f"Exclusions are not applied: these results are for all {everyone:,} patients"
        return [Text(f"{text}, including {excluded:,} marked for exclusion in outlier review.", "info")]
    return [
        Text(
            f"After exclusions: {excluded:,} of {everyone:,} patients {_was(excluded)} excluded in outlier review, "
            f"leaving {everyone - excluded:,}. Leaving out patients who fit badly raises scores by construction.",
            "warning",
        )
    ]


def why_absent(analysis: Analysis, patient: str) -> str:
    """A sentence on why a page cannot show the patient with this ID."""
    left_out = analysis.cohort.excluded
    if patient in analysis.applied_exclusions:
        return f"Patient {patient} was excluded in outlier review."
    for row, reason in left_out.loc[(left_out["id"] == patient) & (patient != ""), ["row", "reason"]].to_numpy():
        return f"Patient {patient} is in the file but not in this cohort: row {row} {reason}."
    return f"No patient has that ID ({patient})."


def in_words(changes: dict[str, tuple[str, str]]) -> str:
    return listing(f"{name} was {then or 'blank'} and is {now or 'blank'}" for name, (then, now) in changes.items())


def decisions(analysis: Analysis, with_patients: bool) -> Iterator[Block]:
    """Only decisions on the cohort's own patients are counted. The others are kept, and told apart."""
    if not (analysis.reviews or analysis.unplaced):
        yield Text("No review decisions were recorded.")
        return
    table = decision_table(analysis)
    counted = table["Decision"][~table["Status"].isin([OUTSIDE, UNPLACED])].value_counts().reset_index(name="Patients")
    yield Text("Decisions so far", "heading")
    yield from needing_attention(analysis)
    yield Table("Review decisions", table.iloc[:, :-1] if with_patients else counted, table)
    if outside := list(table["Status"]).count(OUTSIDE):
        yield Text(f"Not counted or applied: {count(outside, 'decision')} on patients outside this cohort.")


def needing_attention(analysis: Analysis) -> Iterator[Block]:
    if stale := sum(bool(analysis.changed_since_review(patient)) for patient in analysis.reviews):
        text = f"To look at again on the Outliers page: {count(stale, 'decision')} whose record has changed since."
        yield Text(f"{text} Meanwhile each still applies.", "warning")
    if analysis.unplaced:
        text = f"Kept but not applied: {count(len(analysis.unplaced), 'decision')} whose patient is not in this file."
        yield Text(f"{text} A patient with no ID is not found once their row has changed.", "warning")


def decision_table(analysis: Analysis) -> pd.DataFrame:
    inside = set(analysis.cohort.ids.tolist())

    def status(patient: str) -> str:
        if patient not in inside:
            return OUTSIDE
        return f"{LOOK_AGAIN}: {in_words(changes)}" if (changes := analysis.changed_since_review(patient)) else ""

    entries = [(patient, review, status(patient)) for patient, review in analysis.reviews.items()]
    entries += [(f"formerly {patient}", review, UNPLACED) for patient, review in analysis.unplaced]
    rows = [
        (patient, review.words, review.note, review.when, state, _values(review)) for patient, review, state in entries
    ]
    return pd.DataFrame(rows, columns=["Patient ID", "Decision", "Note", "Time", "Status", "Values at that time"])


def _values(review: Review) -> str:
    return listing((f"{name}: {value}" for name, value in review.values.items() if value), MAX_VALUES) or "not recorded"


def _was(number: int) -> str:
    return "was" if number == 1 else "were"


def comparison(found: ExclusionComparison, with_patients: bool = True) -> list[Block]:
    names = ["Predictor", "Everyone", "After exclusions"]
    return [
        Text(found.heading, "finding"),
        Text(BY_CONSTRUCTION, "warning"),
        Table(
            "With and without the excluded",
            before_and_after(found.before, found.after, not with_patients).set_axis(names, axis=1),
        ),
        Text("Hazard ratios, with 95% limits. That of a number is for one unit of it, unless it says otherwise."),
        *map(Text, dict.fromkeys(found.before.notes + found.after.notes)),
    ]


@catalogued("review", "Decisions of outlier review")
def review_chapter(request: Request) -> Iterator[Block]:
    analysis = request.analysis
    yield from decisions(analysis, request.with_patients)
    if request.with_patients and (analysis.reviews or analysis.unplaced):
        values = decision_table(analysis)[["Patient ID", "Decision", "Values at that time"]]
        yield Table("Values decided on", values, title="The values that each decision was made on")
    if not (excluded := len(analysis.excluded_ids)):
        return
    marked = f"After that review, {excluded:,} of {len(analysis.cohort):,} patients {_was(excluded)}"
    if analysis.applied_exclusions:
        yield Method(f"{marked} excluded from all other analyses.")
    else:
        yield Text("The exclusions were not applied: every other section is for all patients.", "warning")
        yield Method(f"{marked} marked for exclusion, but kept in all analyses.")
    yield from comparison(request.get(steps.exclusion_comparison(analysis)), request.with_patients)
