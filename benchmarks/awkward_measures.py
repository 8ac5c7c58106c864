"""What the benchmark of awkward cohorts measures. Each part draws one cohort and returns its cells.

A cell is how often the result misleads in that cohort, from 0 to 1, or NaN if the result is withheld.
"""

import re
from contextlib import suppress
from functools import cache, partial

import numpy as np
import pandas as pd
from awkward_cohorts import OF_OBSERVATION, TIME, population, true_curve

import survcore
from survcore.describe.censoring import censoring_dependence
from survcore.describe.groups import compare_by, make_arms
from survcore.describe.rmst import compare_at
from survcore.describe.subgroups import subgroup_effects
from survcore.regression.checks import beyond_chance
from survcore.regression.hazard_ratios import univariable_ratios
from survcore.regression.time_ratios import time_ratios
from survcore.report.blocks import Text
from survcore.report.contents import gather
from survcore.stats.ipcw import CensoringWeights, Status
from survcore.stats.outcome import Outcome
from survcore.validation import cross_validation
from survcore.validation.calibration import hazard_fit
from survcore.validation.cross_validation import COX, FOREST, KAPLAN_MEIER, Split, external_validation
from survcore.validation.scores import Evaluation

FRESH, TRUE_MODELS, LARGE = 1_500, 8, 20_000
THRESHOLD = 0.3
SCORES = {"Harrell's C": "harrell_c", "Uno's C": "uno_c", "IPA": "ipa", "direct V": "direct", "indirect V": "indirect"}


def misses(lower, upper, truth):
    if np.isnan(lower) or np.isnan(upper):
        return np.nan
    return float(not lower - 1e-9 <= truth <= upper + 1e-9)


def as_cohort(patients):
    return survcore.Cohort(patients.X, patients.y, np.arange(len(patients.y)).astype(str))


def curves(world, rng):
    """Survival, medians and restricted means, of everyone and of the last group, and differences from group A."""
    cohort = as_cohort(world.cohort(rng))
    compared = compare_by(cohort, "group")
    everyone, last = make_arms(cohort.outcome, {"": np.arange(len(cohort))})[0], compared.arms[-1]
    cells = {}
    for label, arm in ("all", everyone), ("last group", last):
        band, times = arm.band, true_curve(world, arm.name, arm.band.start)
        _, lower, upper = band.at([TIME])[:, 0]
        cells[f"survival, {label}"] = misses(lower, upper, np.mean(times > TIME))
        limits = sorted([band.lower.median, band.upper.median])
        cells[f"median, {label}"] = misses(*limits, times[len(times) // 2])

    for label, by_area in ("RMST", True), ("survival", False):
        try:
            found = compare_at(compared.arms, TIME, by_area)
        except survcore.InputError:
            continue

        def truth(group, start, by_area=by_area):
            times = true_curve(world, group, start)
            return times.clip(max=TIME).mean() if by_area else np.mean(times > TIME)

        own, apart = found.table.iloc[-1], found.differences.iloc[-1]
        if by_area:
            cells["RMST, last group"] = misses(own.lower, own.upper, truth(last.name, own.start))
        difference = truth(last.name, apart.start) - truth("A", apart.start)
        cells[f"{label} difference"] = misses(apart.lower, apart.upper, difference)

    # Patients with the event are sampled three times as often, and come in pairs of twins.
    rows = np.flatnonzero(cohort.outcome.event | (rng.random(len(cohort)) < 1 / 3)).repeat(2)
    sample = cohort.outcome[rows].sampled(np.where(cohort.outcome.event[rows], 1, 3), rows)
    band = make_arms(sample, {"": np.arange(len(rows))})[0].band
    cells["survival, weights and clusters"] = misses(
        *band.at(TIME)[1:], np.mean(true_curve(world, "", band.start) > TIME)
    )
    return cells


def _ratio_tables(patients):
    """Every kind of hazard ratio, by the name of its cell."""
    cohort, competing = as_cohort(patients), "competing" in patients.y.dtype.names
    compared, found = compare_by(cohort, "group"), {}
    tables = {"adjusted": survcore.hazard_ratios(patients.X, patients.y), "unadjusted": compared.ratios}
    with suppress(survcore.InputError):
        if competing:
            tables["Fine-Gray"] = survcore.hazard_ratios(patients.X, patients.y, subdistribution=True)
    for kind, ratios in tables.items():
        for row in [] if ratios is None else ratios.table.itertuples():
            if row.reference in ("", "A", "I") and row.level in ("", "B", "C", "IV") and row.predictor != "age":
                found[f"{kind} {row.predictor} {row.level}".strip()] = row.hazard_ratio, row.lower, row.upper
    if compared.ratios is not None and compared.arms[compared.reference].name == "A":
        table = subgroup_effects(
            cohort.X, cohort.outcome, {arm: compared.members[arm] for arm in "AB"}, ["stage"]
        ).table
        for row in table[table["level"] == "III"].itertuples():
            found["subgroup"] = row.hazard_ratio, row.lower, row.upper
    return found


@cache
def _true_ratios(world):
    """What each model gives in a large cohort that is evenly observed, with exact times."""
    plain = world._replace(traits=world.traits - OF_OBSERVATION - {"coarse"})
    size = 5 * LARGE if "few events" in world.traits and "gaps" not in world.traits else LARGE
    return _ratio_tables(plain.cohort(np.random.default_rng(2**30), size))


def ratios(world, rng):
    patients, truth = world.cohort(rng), _true_ratios(world)
    cells = {name: misses(lower, upper, truth[name][0]) for name, (_, lower, upper) in _ratio_tables(patients).items()}
    if "marker" in survcore.hazard_ratios(patients.X, patients.y).bending:  # the page says that this ratio is wrong
        cells |= {name: np.nan for name in cells if name.endswith("marker")}
    return cells


def diagnostics(world, rng):
    """Faults that are claimed, and are not there, while the predictors do matter."""
    patients = world.cohort(rng)
    found = survcore.hazard_ratios(patients.X, patients.y)
    curved = {"marker"} if "skew" in world.traits else set()
    cells = {"not proportional": bool(found.changing), "not straight": bool(set(found.bending) - curved)}
    if not world.traits & OF_OBSERVATION:
        cells["censoring depends"] = bool(censoring_dependence(as_cohort(patients)).predictors)
    return {claim: float(made) for claim, made in cells.items()}


def regression(world, rng):
    """Claims about `noise`, which does nothing, from each of the Cox model's other forms."""
    X, y, _ = world.cohort(rng)
    outcome = Outcome.of(y)

    def noise_p(table):
        p = table.loc[table["predictor"] == "noise", "p"].iloc[0]
        return np.nan if np.isnan(p) else float(p < 0.05)

    # Patients with the event are sampled twice as often, and come in pairs of twins.
    rows = np.flatnonzero(outcome.event | (rng.random(len(y)) < 0.5)).repeat(2)
    sampled = survcore.hazard_ratios(X.iloc[rows], y[rows], weights=2 - outcome.event[rows], cluster=rows)
    crossed = survcore.hazard_ratios(X, y, interactions=[("noise", "group")])
    alone = univariable_ratios(rng.normal(size=(len(y), 20)), y)
    cells = {
        "weights and clusters": noise_p(sampled.table),
        "interaction": float(crossed.interactions.iloc[0] < 0.05),
        "discovery": float((alone.table["fdr"] < 0.05).any()),
    }
    with suppress(survcore.InputError):
        cells["time ratio"] = noise_p(time_ratios(X[["group", "noise"]], y).table)
    return cells


def _compared_treatments(world, rng):
    """A treatment that does nothing goes more often to the old, and to those with a high marker."""
    X, y, _ = world.cohort(rng)
    odds = (X["age"] - 60) / 15 + 1.5 * (X["marker"] > X["marker"].median()) - 1
    return survcore.compare_treatments(X.assign(treated=rng.logistic(size=len(X)) < odds), y, "treated", TIME)


def treatments(world, rng):
    """Each adjusted estimate of a useless treatment, and the claim that its ratio differs between subgroups."""
    found = _compared_treatments(world, rng)
    cells = {row.Index: misses(row.lower, row.upper, row.Index == "hazard_ratio") for row in found.table.itertuples()}
    levels = subgroup_effects(found.confounders, found.weighted, found.adjusted.members, rebalanced=found.rebalanced)
    return cells | {"subgroups differ": float(bool(beyond_chance(levels.interactions)))}


def _validated(world, y, rate, power):
    """Of risks whose cumulative hazard is the true one to this power: 1 is right, and more is too extreme."""
    risk = world.risk(rate, TIME).clip(max=1 - 1e-9)
    found = survcore.validate(y, -np.expm1(-((-np.log1p(-risk)) ** power)), TIME)
    benefit = found.decision_curve([THRESHOLD]).rename(columns={"net_benefit": "value"})
    return pd.concat([found.table, benefit.assign(measure="net benefit")]).set_index("measure")


@cache
def _true_validation(world, power):
    _, y, rate = population(world)
    truth = _validated(world, y, rate, power)["value"]
    if power == 1:
        truth[["oe", "slope", "ici"]] = 1, 1, 0
    return truth


def validation(world, rng):
    _, y, rate = world.cohort(rng)
    power = rng.choice([1, 1.5])
    found, truth = _validated(world, y, rate, power), _true_validation(world, power)
    return {row.Index: misses(row.lower, row.upper, truth[row.Index]) for row in found.itertuples()}


def sampled(world, rng):
    """Validation of a weighted sample, of patients in 30 centres, and within a subgroup."""
    X, y, rate = world.cohort(rng, 2 * world.size)
    weights = np.where(y["event"], 1, 3)  # every event is kept, and a third of the others
    kept = rng.random(len(y)) < 1 / weights
    # Patients of one centre are alike in risk, and share their outcomes' luck: each record is there twice.
    twice = np.arange(world.size).repeat(2)
    centre = pd.qcut(np.log(rate[: world.size]) + rng.normal(size=world.size), 30, labels=False)[twice]
    risk = world.risk(rate, TIME)
    found = {
        "weighted": survcore.validate(y[kept], risk[kept], TIME, weights=weights[kept]),
        "clustered": survcore.validate(y[twice], risk[twice], TIME, cluster=centre),
        "subgroup": survcore.validate(y, risk, TIME).by(X["noise"] > 0.5).get("True"),
    }
    truth = _true_validation(world, 1)
    return {
        f"{design} {measure}": misses(*each.estimate(measure)[1:], truth[measure])
        for design, each in found.items()
        for measure in (("oe", "slope", "auc", "ipa") if each else ())
    }


@cache
def _true_gains(world, name):
    """What the marker gains on fresh patients, for models fitted to as many patients as a fold's."""
    rng = np.random.default_rng(2**30)
    new, y, _ = world.patients(rng, LARGE)
    status, gains = Status(CensoringWeights(Outcome.of(y)), TIME), []
    threshold = round(status.risk.value, 2)
    for _ in range(4 * TRUE_MODELS):
        X, y, _ = world.cohort(rng, world.size * 4 // 5)
        scores = []
        for table in X, X.drop(columns=name):
            risk = survcore.CoxModel().fit(table, y).predict_incidence(new[list(table)], [TIME])[:, 0]
            ipa = 1 - status.brier(risk).value / status.brier(status.risk.value).value
            scores.append([status.auc(risk).value, ipa, status.net_benefit(risk > threshold, threshold).value])
        gains.append(np.subtract(*scores))
    return threshold, dict(zip(("auc", "ipa", "net_benefit"), np.mean(gains, axis=0), strict=True))


def markers(world, rng):
    """What noise is said to add, and the limits of what noise and age do add; and their best cuts."""
    X, y, _ = world.cohort(rng)
    everyone, outcomes, _ = (part[:LARGE] for part in population(world))
    cells = {}
    for name in "noise", "age":
        threshold, truth = _true_gains(world, name)
        found = survcore.added_value(X, y, name, TIME, threshold=threshold)
        cells |= {f"{name}, {measure}": misses(*found.estimate(measure)[1:], truth[measure]) for measure in truth}
        cut = survcore.best_cut(X[name], y)
        above = everyone[name] > cut.cut
        ratio = 1.0
        if name == "noise":
            cells |= {"noise adds": float(found.p < 0.05), "noise has a cut": float(cut.p < 0.05)}
        else:  # over the follow-up that a study has
            ratio = np.exp(hazard_fit(Outcome.of(outcomes).until(6), above.to_numpy(float)[:, None] - 0.5).beta[0])
        cells[f"{name}, cut's ratio"] = misses(cut.table["lower"][0], cut.table["upper"][0], ratio)
    return cells


def _scores(found):
    estimates = {label: found.estimate(measure) for label, measure in SCORES.items()}
    last = found.over_time[FOREST].iloc[-1]
    return estimates | {"AUC": (last.auc, last.auc_lower, last.auc_upper), "lead in IPA": found.lead("ipa")}


def _on_fresh_patients(cohort, new, outcome):
    training = Outcome.of(cohort.y)
    scored = external_validation(training, outcome)
    split = Split(cohort.X, training, new, len(new), scored.given)
    models = {FOREST: partial(survcore.DipolarForest, n_jobs=1), COX: survcore.CoxModel}
    fitted = {name: cross_validation.refitted(model, split) for name, model in models.items()}
    found = Evaluation(scored, fitted | {KAPLAN_MEIER: cross_validation.no_predictors(split)}, TIME)
    values = {label: estimate[0] for label, estimate in _scores(found).items()}
    for label in "direct V", "indirect V":  # against the cohort's own curve, since a shift in overall risk moves V
        values[label] = 1 - (1 - values[label]) / (1 - found.estimate(SCORES[label], KAPLAN_MEIER).value)
    return values


@cache
def _true_scores(world):
    """What the models of such cohorts score on fresh patients, on average.

    Nobody is lost, but for Harrell's C, which depends on follow-up by its definition.
    """
    rng, rows = np.random.default_rng(2**30), []
    for _ in range(TRUE_MODELS):
        cohort, followed, complete = world.cohort(rng), world.cohort(rng, FRESH), world.patients(rng, FRESH)
        limit = CensoringWeights(Outcome.of(cohort.y)).limit
        alike = _on_fresh_patients(cohort, followed.X, Outcome.of(followed.y))
        row = _on_fresh_patients(cohort, complete.X, Outcome.of(complete.y).until(limit))
        rows.append(row | {"Harrell's C": alike["Harrell's C"]})
    return pd.DataFrame(rows).mean()


def scores(world, rng):
    """Those of cross-validation."""
    X, y, _ = world.cohort(rng)
    found, truth = _scores(survcore.evaluate(X, y, TIME, n_jobs=1)), _true_scores(world)
    return {label: misses(lower, upper, truth[label]) for label, (_, lower, upper) in found.items()}


def predictions(world, rng):
    """The limits of saved models for new patients: at one time, late for those well until then, and in stage IV."""
    X, y, _ = cohort = world.cohort(rng)
    new, _, rate = world.patients(rng, 400)
    fitted = {"forest": survcore.DipolarForest(n_jobs=1), "additive": survcore.AdditiveCoxModel()}
    if "skew" not in world.traits:  # the user who picks straight lines is told where they fail
        fitted["Cox"] = survcore.CoxModel()
    cells = {}
    for name, model in fitted.items():
        saved = survcore.open_model(survcore.save_model(model.fit(X, y), as_cohort(cohort)))
        asked = {name: (TIME, saved.card.start, slice(None)), f"{name}, given": (5.0, 3.0, slice(None))}
        if "rare level" in world.traits:
            asked[f"{name}, stage IV"] = TIME, saved.card.start, (new["stage"] == "IV").to_numpy()
        for label, (time, given, rows) in asked.items():
            told, truth = saved.outlook(new[rows], [time], given=given or None), world.risk(rate[rows], time, given)
            # Under half a point, nobody is misled.
            missed = (told.lower[:, 0] > truth + 0.005) | (told.upper[:, 0] < truth - 0.005)
            cells[label] = np.nan if np.isnan(told.lower).all() else missed.mean()
    return cells


CLAIMS = {
    "censoring depends": r"^How long patients were followed depends on",
    "groups differ": r"^(Survival|The risk of (?!the competing)).* differs by ",
    "related to the hazard": r"(?<!No predictor) (is|are) (clearly )?related to the .*hazard",
    "not proportional": r"^Hazards are not proportional",
    "not straight": r"straight line (clearly )?(fails|does not fit)",
    "subgroups differ": r"^The .*(effect|ratio) of .* differs by",
    "relies on a value": r"relies (most )?on",
    "shows an effect": r"average risk .* runs from",
    "risk groups differ": r"low-risk patients.* against|by risk better than chance",
    "forest predicts": r"forest removes|forest explains",
    "forest beats Cox": r"clearly more than Cox",
    "AUC not chance": r"(has an AUC of|Its AUC is)(?!.*better than chance)",
    "miscalibrated": r"so the risks are too",
    "outlier": r"patients stands? out",
}
TRUE_WITH = {
    "gaps": ("risk groups differ", "forest predicts", "AUC not chance"),
    "censoring": ("censoring depends",),
    "entry": ("censoring depends",),  # follow-up is counted from entry, so late entrants are censored later
}


def headlines(world, rng):
    """The claims of the default report. In a null world each is false; in any other, most should be made."""
    X, y, _ = world.cohort(rng)
    outcome = Outcome.of(y)
    table = X.assign(years=outcome.time, status=outcome.event + 2 * (outcome.ended & ~outcome.event))
    choices = {"entry": ""}
    if outcome.entry is not None:
        table["entry"], choices["entry"] = outcome.entry, "entry"
    if (table["status"] == 2).any():
        choices["competing_values"] = ["2"]
    data = table.to_csv(index=False).encode()
    cohort = survcore.load(
        data, name="cohort.csv", time="years", unit="years", event="status", event_values=["1"], predictors=list(X),
        **choices,
    )  # fmt: skip
    # Flags do not use the bootstrap.
    analysis = survcore.Analysis(data, cohort, survcore.Settings(n_bootstrap=20, group="group"))
    texts = [block for section in gather(analysis) for block in section.blocks if isinstance(block, Text)]
    sentences = [block.text for block in texts if block.kind in ("finding", "warning")]
    true = {claim for trait in world.traits for claim in TRUE_WITH.get(trait, ()) if world.null}
    return {
        claim: float(any(re.search(pattern, sentence) for sentence in sentences))
        for claim, pattern in CLAIMS.items()
        if claim not in true
    }
