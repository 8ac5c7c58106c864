"""What the headlines of scores share: whose patients they are for, which forest, and how they are rounded."""

from typing import NamedTuple

from survcore.analysis import Analysis
from survcore.cohort import Cohort
from survcore.cohort.time_scale import TimeScale
from survcore.cohort.wording import count, percent
from survcore.validation.estimates import Estimate

BACKWARDS = 0.45  # for an AUC's upper limit; under 0.5 alone comes by chance in cross-validating noise


class Subject(NamedTuple):
    cohort: Cohort
    scale: TimeScale
    recipe: str
    new_file: str | None  # None for the cohort's own patients

    @classmethod
    def of(cls, analysis: Analysis, external: bool = False) -> "Subject":
        upload = analysis.new_patients if external else None
        return cls(analysis.analysed, analysis.time_scale, analysis.settings.recipe, upload and upload.name)

    @property
    def external(self) -> bool:
        return self.new_file is not None

    @property
    def forest(self) -> str:
        return f"the {self.recipe} forest"

    def among(self, n_patients: int, held_out: bool = True) -> str:
        """The opening of a headline, such as "In cross-validation on this cohort's 686 patients"."""
        subgroup, whole = f" ({self.cohort.subgroup})" if self.cohort.subgroup else "", len(self.cohort)
        if self.external:
            return f"On {count(n_patients, 'new patient')} in {self.new_file}{subgroup}"
        opening = "In cross-validation on" if held_out else "On"
        part = f"{n_patients:,} of " if n_patients < whole else ""
        return f"{opening} {part}this cohort's {count(whole, 'patient')}{subgroup}"


def late_entry(start: float, scale: TimeScale) -> str:
    """A sentence with a space before it, or nothing if risks are from time zero."""
    return f" Patients entered late, so risks are for those event-free at {scale.format(start)}." if start else ""


def against_chance(auc: Estimate) -> str:
    """The end of a sentence on an AUC, or nothing if it is clearly above 0.5."""
    if auc.upper < 0.5:
        return ", which is worse than chance" if auc.upper < BACKWARDS else ", no better than chance"
    return "" if auc.lower > 0.5 else ", not clearly better than chance"


def decimals_to_part(share: float, others: list[float], least: int) -> int:
    """Enough that percentages which a sentence calls different do not read alike."""
    for decimals in least, least + 1:
        if all(percent(share, decimals) != percent(other, decimals) for other in others):
            return decimals
    return least + 2
