"""The report, in a real browser."""

import os
import shutil
from pathlib import Path

import pytest

from fleets import Fleet
from launching import TOP, analyze

HOSTILE = '<img src=x onerror="alert(1)">$\\frac$'


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="needs playwright")
    if not shutil.which("chromium"):
        pytest.skip("needs chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def opened(browser):
    """Opens a file's report offline. Any request, error or dialog fails the test."""
    page = browser.new_context(offline=True).new_page()
    trouble = []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("dialog", lambda dialog: (trouble.append(dialog), dialog.dismiss()))
    page.on("request", lambda request: request.url.endswith("r.html") or trouble.append(request))

    def open_report(*files, command="report", status=0):
        result = analyze(command, *files, "-o", "r.html")
        assert (result.returncode, result.stderr) == (status, "")
        page.goto(Path("r.html").resolve().as_uri())
        assert min(page.evaluate("[...document.images].map(image => image.naturalWidth)")) > 0
        return page

    yield open_report
    assert trouble == []


def test_findings_come_first_and_tables_sort_and_filter(opened):
    fleet = Fleet(12)
    fleet.slowdown.loc[[6, 40], "compute"] = [1.09, 1.25]
    fleet.ranks.loc[40, "node"] = HOSTILE
    fleet.sense(6, other_processes=1)
    fleet.write()
    page = opened("r.h5")
    assert page.locator("section").first.get_attribute("id") == "findings"
    assert HOSTILE in page.locator("#findings li").nth(1).inner_text()
    assert "action: end-process" in page.locator("#findings li").first.inner_text()
    evidence = page.locator("#finding-1 .finding-evidence")
    assert not evidence.is_visible()
    page.click("#tasks tr:nth-child(2) a")
    evidence.wait_for()
    assert "Tflop/s" in evidence.inner_text()
    assert "other-process" in page.locator("#observations tbody").inner_text()
    assert page.locator(".heat-map i.fail").count() == 2

    rows = page.locator("#gpus tbody tr:visible")
    assert [rows.nth(row).locator("td").first.inner_text() for row in (0, 1)] == [HOSTILE, "n2"]
    page.click("#gpus th:text('speed')")
    assert rows.last.locator("td").first.inner_text() == HOSTILE
    page.fill("#filter", "fail")
    assert rows.count() == 2
    page.fill("#filter", "")
    page.click(".node[data-node='n1']")
    assert rows.count() == 4


def test_one_real_gpu_with_its_audit(opened):
    page = opened(TOP / "tests/data/format-1-h100.h5", TOP / "tests/data/format-1-audit.h5")
    sections = set(page.locator("section").evaluate_all("all => all.map(each => each.id)"))
    assert sections >= {"bandwidth", "compute", "evidence", "startup", "distributed", "audit"}
    assert page.evaluate("document.documentElement.scrollWidth <= window.innerWidth")


def test_plots_are_saved_for_a_ticket():
    Fleet().write()
    assert analyze("report", "r.h5", "--plots", "a/b").returncode == 0
    assert {"heat-map.png", "distributions.png", "bandwidth.png"} <= set(os.listdir("a/b"))
    assert Path("r.html").exists()


@pytest.mark.parametrize(("form", "start"), [("svg", b"<?xml"), ("pdf", b"%PDF")])
def test_figures_can_be_vectors(form, start):
    Fleet().write()
    assert analyze("report", "r.h5", "--plots", "a", "--plot-format", form).returncode == 0
    assert Path(f"a/heat-map.{form}").read_bytes().startswith(start)


def test_the_heat_map_shows_a_network_failure_first(opened):
    fleet = Fleet(8)
    fleet.add_links("n5")
    fleet.write()
    first = opened("r.h5").locator(".heat-map .node").first
    assert (first.get_attribute("data-node"), "slow-network" in first.inner_text()) == ("n5", True)


@pytest.mark.parametrize("command", ["compare", "history"])
def test_pages_over_time_name_the_node_as_text(opened, command):
    for day, factor in ((1, 1), (2, 1.02), (3, 1.5)):
        fleet = Fleet(seed=day)
        fleet.attrs["start_time"] = f"2030-01-0{day}T08:00:00Z"
        fleet.ranks.loc[4:7, "node"] = HOSTILE
        fleet.slowdown.loc[5, "compute"] = factor
        fleet.write(f"{day}.h5")
    page = opened("1.h5", "2.h5", "3.h5", command=command, status=1)
    assert HOSTILE in page.locator("section").first.inner_text()
    assert "2030-01-03" in page.locator("body").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth <= window.innerWidth")
