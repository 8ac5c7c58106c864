"""How the data were prepared, for the methods paragraph."""

from collections.abc import Iterator

from survcore.cohort import Cohort
from survcore.cohort.reading import OutcomeRule
from survcore.cohort.wording import count, listing
from survcore.importer.prepare.changes import change_words
from survcore.importer.prepare.composite import composite_words, lapsed_words, later_words
from survcore.importer.prepare.landmark import mark_name
from survcore.importer.prepare.window import BEFORE_LANDMARK, duration_words, end_words
from survcore.report.blocks import Method

LANDMARK = "Anderson JR, Cain KC, Gelber RD. Analysis of survival by tumor response. J Clin Oncol 1983;1:710-719."


def methods(cohort: Cohort, with_patients: bool) -> Iterator[Method]:
    if not (reading := cohort.reading):
        return
    rule = reading.outcome
    if rule.others:
        fate = "was censored at that assessment" if rule.censor_late_events else "was counted when it occurred"
        yield Method(composite_words(rule, reading.asked.get("event_name", "")))
        yield Method(f"{later_words(rule)} after the last assessment for {lapsed_words(rule)} {fate}.")
    if rule.landmark:
        yield from _landmark(cohort, rule, rule.landmark)
    if rule.end:
        yield Method(f"{end_words(rule, 'was censored')}.")
    for name, column in reading.predictors.items():
        if column.changed and column.name_for(name) in cohort.X:
            yield Method(change_words(name, column, not with_patients))


def _landmark(cohort: Cohort, rule: OutcomeRule, landmark: float) -> Iterator[Method]:
    gone = count(int(cohort.excluded["reason"].str.startswith(BEFORE_LANDMARK).sum()), "patient")
    yield Method(
        f"Time was counted from a landmark at {duration_words(landmark, rule.unit)} {{}}, leaving out {gone} whose "
        "follow-up had ended by then.",
        (LANDMARK,),
    )
    if rule.marks:
        names = listing(repr(mark_name(mark)) for mark in rule.marks)
        yield Method(f"For {names}, whatever happened after the landmark counted as not having happened.")
