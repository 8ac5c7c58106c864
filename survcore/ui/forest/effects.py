"""Each predictor's effect on risk."""

import streamlit as st

from survcore.analysis import Analysis, steps
from survcore.analysis.steps.training import effect
from survcore.forest.effects import varying_predictors
from survcore.report.blocks import Chart
from survcore.report.sections import forest as section
from survcore.ui import jobs, render, widgets
from survcore.ui.state import recall, remember, widget_key

USUAL, MOST = 4, 8


def show_effects(analysis: Analysis) -> None:
    trained = steps.forest(analysis)
    names = analysis.result("used predictors", lambda *_: varying_predictors(trained.get())).get()
    chosen = [name for name in recall("effects", names[:USUAL]) if name in names]
    opening = st.container()
    widgets.bound(
        st.multiselect, "Predictors", widget_key("effects"), chosen, lambda picked: remember("effects", picked),
        max_selections=MOST, help="It starts with those that the forest uses most.", **widgets.listed(names, chosen),
    )  # fmt: skip
    found = [jobs.request(effect(analysis, name), f"Drawing effect {place}") for place, name in enumerate(chosen, 1)]
    blocks = section.effects(analysis.analysed, list(filter(None, found)), analysis.time_scale)
    charts = [block for block in blocks if isinstance(block, Chart)]
    with opening:
        render.show(blocks[:1])
    for start in range(0, len(charts), 2):
        for column, chart in zip(st.columns(2), charts[start : start + 2], strict=False):
            with column:
                render.show([chart])
    render.show(blocks[1 + len(charts) :])
