"""The pages' part of scale.py."""

import os
import subprocess
import sys
import time
from collections import defaultdict

import numpy as np
import psutil
from stopwatch import Stopwatch, Visitor, chromium, serve

from tests.browser.test_describe import choose

COMPILE = """
import time, survcore.report.contents
from survcore.ui.server.warm_up import compile_kernels
start = time.perf_counter(); compile_kernels(); print(time.perf_counter() - start)
"""
PAGES = ("Survival and censoring", "Groups", "Hazard ratios", "Forest", "Accuracy", "Predict", "Outliers")


def time_pages(path):
    """Seconds for each page's first visit, with its computing, and for the clicks that train nothing."""
    with chromium() as browser, serve(path.parent) as server:
        watch = Stopwatch(browser, server)
        watch.visitor.page.wait_for_timeout(5000)  # the time that choosing a file takes, in which the libraries load
        row = {"Data": watch.upload(path)} | {page: watch.go(page).drawn for page in (*PAGES, "Report")}
        watch.go("Treatments")
        choose(watch.visitor, "Treatment", "marker 4")
        row["Treatments"] = watch.click(watch.visitor.main.get_by_text("At time zero", exact=True)).drawn
        clicks = time_clicks(watch)
        largest = watch.visitor.page.evaluate("largest") / 1e6
    return row | summary(clicks) | {"Largest message, MB": largest}


def time_clicks(watch, pages=("Data", *PAGES, "Treatments"), tabs=True):
    """Each page and tab's median of three, after a round that computes them."""
    main, found = watch.visitor.main, defaultdict(list)
    for turn in range(4 if tabs else 3):
        for page in pages:
            found[page].append(watch.go(page))
            if page == "Predict" and not turn:
                watch.click(main.get_by_role("button", name="Typical values"))
            names = main.get_by_role("tab").all_inner_texts() if tabs else []
            for tab in names[1:] + names[:1]:
                found[f"{page}: {tab}"].append(watch.click(main.get_by_role("tab", name=tab, exact=True)))
            for name, control in _controls(main, page, turn).items():
                found[f"{page}: {name}"].append(watch.click(control))
    return {name: np.median(timings[-3:], axis=0) for name, timings in found.items()}


def _controls(main, page, turn):
    """The clicks that change what a page shows."""
    return {
        "Outliers": {
            "another patient": main.locator(".st-key-outlier-list button").nth(1 + turn),
            "a decision": main.get_by_role("button", name="Check "),
        },
        "Predict": {"a changed value": main.get_by_test_id("stNumberInputStepUp").nth(2)},
    }.get(page, {})


def summary(clicks):
    answered, drawn = np.transpose(list(clicks.values()))
    return {
        "Click answered": answered.max(),
        "Click drawn": drawn.max(),
        "Typical click drawn": np.median(drawn),
        "Slowest": list(clicks)[drawn.argmax()],
    }


def time_start(folder):
    def first_page():
        with chromium() as browser:
            start = time.perf_counter()
            with serve(folder) as server:
                Visitor(browser, server.url).main.get_by_role("button", name="Lung cancer").wait_for()
                return time.perf_counter() - start

    warm = float(np.median([first_page() for _ in range(3)]))
    fresh = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    compiling = subprocess.run([sys.executable, "-c", COMPILE], env=fresh, check=True, capture_output=True).stdout
    return {"First page after a warm start": warm, "Compiling after an install": float(compiling)}


def time_cancel(path):
    """For each long job: from pressing Cancel until the page says so and the server is idle."""
    found = {}
    with chromium() as browser, serve(path.parent) as server:
        visitor, process = Visitor(browser, server.url), psutil.Process(server.process.pid)
        visitor.upload(path)
        for page in "Forest", "Outliers", "Report":
            visitor.go(page, settle=False)
            visitor.page.wait_for_timeout(1500)
            button = visitor.main.get_by_role("button", name="Cancel").first.element_handle()
            start = time.perf_counter()
            button.dispatch_event("click")
            visitor.main.get_by_text("was cancelled").first.wait_for()
            while process.cpu_percent(0.05) > 30:
                pass
            found[f"Cancel on {page}"] = time.perf_counter() - start
    return found


def time_crowd(large, small):
    """One visitor's short job and clicks, while nine others have asked for an outlier search of the large cohort."""
    with chromium() as browser, serve(small.parent) as server:
        watch, others = Stopwatch(browser, server), [Visitor(browser, server.url) for _ in range(9)]
        watch.upload(small)
        for page in PAGES:
            if page != "Forest":
                watch.go(page)
        for visitor in others:
            visitor.upload(large)
        for visitor in others:
            visitor.go("Outliers", settle=False)
        found = {"First visit to Forest": watch.go("Forest").drawn}
        clicks = summary(time_clicks(watch, PAGES[:3], tabs=False))
        assert any(each.main.get_by_role("button", name="Cancel").count() for each in others), "They ended too soon."
    found |= {name: clicks[name] for name in ("Click answered", "Click drawn")}
    return {f"{name} beside nine busy visitors": seconds for name, seconds in found.items()}
