"""The report, the plots and how a result shows itself."""

import json
import os
import re
import shutil
import subprocess
import sys
from html import unescape

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from typer.testing import CliRunner

import ctrlopt as co
from ctrlopt.cli.app import app

NAMES = ["<script>document.title='run'</script>", r"$\frac{a$ {{7*7}}", '"><img src=x>増幅\x07']
OPTIONS = ["<b>a</b>", "$b^$"]
OFFLINE = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
  --disable-component-update --disable-sync --window-size=600,800 --dump-dom"""
# Added to a copy of the page, whose own policy allows no script.
PROBE = """<script>addEventListener("load", () => document.body.dataset.probe = JSON.stringify({
  title: document.title, scripts: document.scripts.length,
  drawn: [...document.images].map(image => image.naturalWidth > 0),
  names: [...document.querySelector("table").querySelectorAll("tbody th")].map(c => c.textContent),
  overflow: document.documentElement.scrollWidth - innerWidth,
  fetched: performance.getEntriesByType("resource").length}))</script>"""


def objective(x):
    if x[1] > 0.85:
        raise RuntimeError("<script>alert(1)</script>")
    return co.Outcome(1 + (x[0] - 0.3) ** 2 + 0.1 * x[1], constraints={"<i>c</i>": 0.5 - x[0]})


@pytest.fixture(scope="module")
def result():
    def describe(x):
        table = pd.DataFrame({"<u>": ["<script>1</script>"]})
        return [co.Section("<em>Own</em>", "a < b", table, lambda f: f.subplots().plot([0, 1]))]

    space = dict(zip(NAMES, [(0, 1), (0, 1), co.Choice(OPTIONS)], strict=True))
    problem = co.Problem(space, objective, name="</title><script>", describe=describe)
    return co.minimize(problem, budget=40, method=co.Random(pure=True), seed=1)


@pytest.fixture(scope="module")
def page(result, tmp_path_factory):
    return result.report(tmp_path_factory.mktemp("report") / "report.html").read_text("utf-8")


def test_the_answer_comes_first_and_users_text_stays_text(result, page):
    order = [
        result.headline(),
        "&lt;em&gt;Own",
        "Which parameters matter",
        "R²",
        "Why trials failed",
    ]
    places = [page.index(text) for text in order]
    assert places == sorted(places)
    for markup in (page, result._repr_html_(), result.importance()._repr_html_()):
        assert not re.search("<script|<u>|<i>|<b>a|<img src=x", markup)
        assert "&lt;script&gt;" in markup
    assert all(source.startswith("data:") for source in re.findall('src="([^"]*)"', page))


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_the_page_in_a_browser(page, tmp_path):
    copy = tmp_path / "probed.html"
    copy.write_text(re.sub("<meta http-equiv[^>]*>", PROBE, page), encoding="utf-8")
    flags = OFFLINE.split()
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    command = ["chromium", *flags, f"--user-data-dir={tmp_path / 'profile'}", copy.as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120).stdout
    seen = json.loads(unescape(re.search('data-probe="([^"]*)"', dom)[1]))
    assert seen.pop("overflow") <= 0
    expected = {"title": "</title><script>", "scripts": 1, "fetched": 0}
    assert seen == {**expected, "drawn": [True] * 6, "names": NAMES}


def test_a_domains_verdict_heads_the_page(result, tmp_path):
    own = co.Section("Design", verdict="The loop is <unstable>.", failed=True)
    page = result.report(tmp_path / "own.html", sections=[own]).read_text("utf-8")
    assert re.search('answer failed">\\s*<p class="headline">The loop is &lt;unstable', page)
    assert page.index(result.headline()) > page.index("<h2>The search")


def test_convergence_ends_at_the_results_best_and_not_at_the_lowest_cost(result):
    ax = Figure().subplots()
    assert co.plots.convergence(result, ax=ax) is ax
    line = next(line for line in ax.lines if line.get_label() == "best so far")
    history = result.history
    assert line.get_ydata()[-1] == result.fun > history["cost"].min()
    assert set(line.get_ydata()) == set(history["cost"][history["feasible"]].cummin())


def test_a_slice_follows_the_objective(result):
    x, y = co.plots.slice(result, NAMES[0], ax=Figure().subplots()).lines[0].get_data()
    np.testing.assert_allclose(y, 1 + (x - 0.3) ** 2 + 0.1 * result.x[1], atol=0.005)
    with pytest.raises(ValueError, match="parameters that vary"):
        co.plots.contour(result, "typo", ax=Figure().subplots())


def test_repr_says_when_nothing_is_feasible():
    study = co.Study({"kp": (0, 1)})
    assert repr(study.result()).startswith("No result from 0 evaluations")
    study.add({"kp": 0.25}, co.Outcome(2.0, constraints={"Ms": 0.5}))
    assert re.search(r"Infeasible.*kp += 0.25.*Ms: missed by 0.5", repr(study.result()), re.S)


def test_a_domain_that_fails_costs_only_its_section(tmp_path):
    problem = co.Problem([(0, 1)], lambda x: x[0], describe=lambda x: 1 / 0)
    page = co.minimize(problem, budget=2, seed=0).report(tmp_path / "r.html").read_text("utf-8")
    assert "ZeroDivisionError" in page and "Best cost" in page


def test_the_command_reports_on_a_study_and_on_its_table(tmp_path):
    study, table = tmp_path / "study.db", tmp_path / "runs.csv"
    result = co.minimize(lambda kp: (kp - 3) ** 2, {"kp": (0, 9)}, budget=4, store=study, seed=0)
    result.history.to_csv(table)
    for source in (study, table):
        before = source.read_bytes()
        answer = json.loads(CliRunner().invoke(app, ["report", str(source), "--json"]).stdout)
        assert answer["params"] == result.params
        assert f"{result.fun:.6g}" in source.with_suffix(".html").read_text("utf-8")
        refused = CliRunner().invoke(app, ["report", str(source), "-o", str(source)])
        assert "not a web page" in str(refused.exception) and source.read_bytes() == before


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("lowest", [2, -20])
def test_a_penalty_of_the_largest_float_can_be_drawn(lowest, tmp_path):
    def penalised(x):
        return sys.float_info.max if x[0] > 2 else lowest + (x[0] - 1) ** 2 + 10 * x[1] ** 2

    result = co.minimize(penalised, [(-3, 3)] * 2, budget=30, method="random", seed=0)
    assert result.history.cost.max() == sys.float_info.max
    page = result.report(tmp_path / "report.html").read_text("utf-8")
    assert "Contours of the surrogate" in page
    low, high = co.plots.convergence(result, Figure().subplots()).get_ylim()
    assert low < result.fun < 1e200 < high < np.inf


def test_shares_line_up_in_the_printed_table():
    space = {"strong": (0, 1), "weak": (0, 1), "idle": (0, 1), "fixed": (2, 2)}
    result = co.minimize(
        lambda strong, weak, **_: 1 + 3 * strong + weak, space, budget=30, method="random", seed=0
    )
    table = str(result.importance()).split("\n\n")[1]
    for row in table.splitlines()[1:]:
        assert re.match(r"\w+( +-?\d\.\d{3} ± \d\.\d{3}){2} ", row), row
    assert re.search(r"idle +0\.000 ±", table)
