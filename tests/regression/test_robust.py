"""Weights, clusters, and start and stop rows against R. tests/describe/samples.py defines its `g` and `p`.

i <- 0:685; g$w <- 1 + i %% 5; g$pair <- i %/% 2; g$month <- ceiling(g$time / 30)
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from survcore import Analysis, CoxModel, InputError, hazard_ratios, outcome
from survcore.analysis.steps import modelling
from survcore.cohort.cohort import Intervals
from survcore.stats.cox import robust_score_test
from survcore.stats.outcome import Outcome
from tests.cohorts import clinical
from tests.describe.samples import breast, liver

LIMITS = ["hazard_ratio", "lower", "upper"]
ROW = np.arange(686)


def test_weights_and_clusters_with_tied_times():
    # f <- coxph(Surv(month, event) ~ age + hormone, g, weights = w, cluster = pair); summary(f)$robscore
    cohort = breast()
    y = outcome(np.ceil(cohort.y["time"] / 30), cohort.y["event"])
    found = hazard_ratios(cohort.X[["age", "hormone"]], y, weights=1 + ROW % 5, cluster=ROW // 2)
    expected = [[0.9933357964, 0.9791628399, 1.0077139002], [0.6367369555, 0.4845846063, 0.8366628763]]
    assert_allclose(found.table[LIMITS], expected, 1e-6)
    assert robust_score_test(found.sample.x, found.sets).chi_squared == pytest.approx(13.327860175)
    assert "sampling weights, with limits that allow for 343 clusters" in found.heading


def test_weights_with_strata_and_late_entry():
    # coxph(Surv(entry, time, event) ~ age + hormone + strata(grade), g, weights = w, cluster = id)
    cohort = breast(late=True)
    found = hazard_ratios(cohort.X[["age", "hormone", "grade"]], cohort.y, ["grade"], weights=1000 * (1 + ROW % 5))
    assert_allclose(found.table.loc[1, LIMITS].astype(float), [0.7049075105, 0.5402885381, 0.9196837678], 1e-6)


def test_fine_gray_with_clusters():
    # p$pair <- (seq_len(nrow(p)) - 1) %/% 2; w <- finegray(Surv(time, factor(cause)) ~ age + bili + pair, p)
    # coxph(Surv(fgstart, fgstop, fgstatus) ~ age + bili, w, weights = fgwt, cluster = pair, ties = "breslow")
    cohort = liver()
    found = hazard_ratios(
        cohort.X[["age", "bili"]], cohort.y, subdistribution=True, cluster=np.arange(len(cohort)) // 2
    )
    expected = [[1.048187478, 1.031144796, 1.065511840], [1.148377793, 1.113491835, 1.184356736]]
    assert_allclose(found.table[LIMITS], expected, 1e-5)


def test_a_weight_predicts_as_that_many_rows_do():
    rng = np.random.default_rng(0)
    x, counts = rng.normal(size=(200, 2)), rng.integers(1, 4, 200)
    y = outcome(rng.exponential(np.exp(-x[:, 0])), rng.random(200) < 0.8)
    weighted = CoxModel().fit(x, Outcome.of(y).sampled(counts))
    repeated = CoxModel().fit(x.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(weighted.predict_survival(x[:5], [0.5, 1]), repeated.predict_survival(x[:5], [0.5, 1]), atol=0.01)


def test_a_copy_of_each_patient_adds_no_evidence_to_any_test():
    X, y = clinical(300)
    X, y = X.dropna(), y[X.notna().all(axis=1)]
    rows = np.arange(len(y))
    once, thrice = (hazard_ratios(X.iloc[at], y[at], cluster=at) for at in (rows, rows.repeat(3)))
    assert_allclose(thrice.table[["p", "ph_p"]], once.table[["p", "ph_p"]], atol=0.03)


def test_a_useless_treatment_given_by_ten_centres_rarely_works():
    rng, false = np.random.default_rng(0), []
    for _ in range(100):
        centre = rng.integers(10, size=300)
        y = outcome(rng.exponential(rng.lognormal(0, 0.5, 10)[centre]), rng.random(300) < 0.7)
        found = hazard_ratios(pd.DataFrame({"treated": centre < 5}), y, cluster=centre)
        false.append(found.table["p"][0] < 0.05)
    assert np.mean(false) < 0.1
    assert "few clusters" in found.notes[0]


def test_what_happens_during_follow_up_counts_only_from_then_on():
    # g$when <- ifelse(i %% 3 == 0, 10 + i, NA)
    # d <- tmerge(g[c("id", "age")], g, id, e = event(time, event), late = tdc(when))
    # coxph(Surv(tstart, tstop, e) ~ age + late, d, cluster = id)
    cohort = replace(breast(), during=pd.DataFrame({"late": np.where(ROW % 3 == 0, 10.0 + ROW, np.nan)}))
    analysis = Analysis(b"", cohort)
    analysis.change(terms=["age"])
    found = modelling.hazard_ratios(analysis).get()
    assert found.table["predictor"].tolist() == ["age", "late"]
    assert_allclose(found.table.loc[1, LIMITS].astype(float), [1.0125500360, 0.7800265220, 1.314388096], 1e-6)
    assert found.n_patients == 686 < len(found.sample.x)
    model = modelling.cox_model(analysis).get()
    assert model.names_ == ["age"]
    assert "time zero" in model.notes[0]


def test_start_and_stop_rows_are_counted_as_patients_and_have_no_fine_gray():
    cohort = liver()
    y, patient = cohort.y, np.arange(len(cohort)).repeat(2)
    last = np.arange(len(patient)) % 2 == 1
    time, event, competing = (y[name][patient] for name in ("time", "event", "competing"))
    rows = outcome(time / (2 - last), event & last, competing & last, last * time / 2)
    X = cohort.X[["age", "sex"]].iloc[patient].reset_index(drop=True)
    found, whole = hazard_ratios(X, rows, cluster=patient), hazard_ratios(X[last], y, cluster=patient[last])
    assert_allclose(found.table[[*LIMITS, "ph_p"]], whole.table[[*LIMITS, "ph_p"]], 1e-6)
    assert [row.counts.tolist() for row in found.rows] == [row.counts.tolist() for row in whole.rows]
    assert f"{len(cohort)} patients" in found.heading
    with pytest.raises(InputError, match="no sound form"):
        hazard_ratios(X, rows, subdistribution=True, cluster=patient)
    analysis = Analysis(b"", replace(cohort, X=cohort.X[["age", "sex"]], intervals=Intervals(patient, X, rows)))
    models = modelling.side_by_side(analysis).get()
    assert_allclose(models.adjusted.table["p"], found.table["p"])
    assert "no sound form" in models.why_no_fine_gray
