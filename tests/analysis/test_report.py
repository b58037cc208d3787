"""The report, in a real browser."""

import json
import os
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

from fleets import Fleet, write_tables
from launching import TOP, analyze, run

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


def rows_of(page, table):
    return [row.split("\t") for row in page.locator(f"{table} tbody tr").all_inner_texts()]


def test_any_nodes_are_compared_on_a_page(opened):
    fleet = Fleet(5)
    fleet.ranks.loc[16:, "node"] = HOSTILE
    fleet.write()
    page = opened("r.h5", "--nodes", f"n3,n1,{HOSTILE}", command="compare")
    assert page.locator("#cases th").all_inner_texts()[1:4] == ["n3", "n1", HOSTILE]
    assert {row[0] for row in rows_of(page, "#by-node")} == {"n1", "n3", HOSTILE}


def test_the_report_opens_with_the_contract_whose_odd_text_stays_text(opened):
    odd = HOSTILE + """ </td></script> "a" 'b' &amp; $x$ {{ 7 * 7 }} {% raw %}"""
    fleet = Fleet()
    fleet.slowdown.loc[6, "sum"] = 1.3
    fleet.ranks.loc[8:11, "driver"] = "535.1"
    fleet.write()
    Path("site.toml").write_text(
        f"""
        [[expect]]
        gpu_model = ["A", {json.dumps(odd)}]
        driver = "580.*"
        soak_hours = 4
        [[waive]]
        nodes = "n2"
        cause = "slow-memory"
        until = 2999-03-01
        reason = {json.dumps(odd)}
        """
    )
    page = opened("r.h5", "--site", "site.toml")
    sections = page.locator("section").evaluate_all("all => all.map(each => each.id)")
    assert sections[:4] == ["contract", "durations", "findings", "times"]
    clauses = {row[1]: row for row in rows_of(page, "#contract")}
    assert {key: row[0] for key, row in clauses.items()} == {
        "gpu_model": "met",
        "driver": "unmet",
        "soak_hours": "not checked",
    }
    assert (clauses["gpu_model"][2], "n3" in clauses["driver"][4]) == (f"A or {odd}", True)
    assert page.locator(".waiver").inner_text() == f"waived until 2999-03-01: {odd}"
    assert page.locator(".heat-map i.waived").count() == 1
    assert rows_of(page, "#gpus")[0][:3] == ["n2", "", "waived"]
    checks = {row[0]: row[2:7] for row in rows_of(page, "#checks")}
    assert checks["Speed beside like GPUs"] == ["15", "", "", "1", ""]
    assert checks["Network: MPI between pairs of nodes"] == ["", "", "", "", "4"]


def test_the_pdf_of_256_gpus_has_every_serial_adapter_and_finding():
    pypdf = pytest.importorskip("pypdf", reason="needs pypdf")
    if not shutil.which("chromium"):
        pytest.skip("needs chromium")
    fleet = Fleet(32, 8)
    fleet.ranks["serial"] = [f"1654923{rank:06}" for rank in range(256)]
    fleet.ranks["gpu_uuid"] = [f"GPU-{rank:08x}-7c8d-267b-caad-58ddf99064c5" for rank in range(256)]
    fleet.ranks[["gpu_model", "vbios"]] = "NVIDIA H100 80GB HBM3", "96.00.DA.00.0C"
    fleet.slowdown.loc[200, "compute"] = 1.3
    written = fleet.write()
    parts = written.components
    ports = parts[parts.kind == "node"].assign(kind="port", name="mlx5_0", model="MT_0000000838")
    ports["firmware"] = [f"28.39.{1000 + number}" for number in range(32)]
    tables = written.tables | {"components": pd.concat([parts, ports])}
    write_tables("r.h5", written.attrs, tables, written.samples.value)
    assert analyze("report", "r.h5").returncode == 0
    printing = ["--headless", "--no-sandbox", "--user-data-dir=profile", "--print-to-pdf=r.pdf"]
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    assert run("chromium", *printing, *offline, "r.html").returncode == 0
    printed = "\n".join(page.extract_text() for page in pypdf.PdfReader("r.pdf").pages)
    # The last column shows that no row runs off the paper.
    gpus = re.findall(r"(1654923\d{6})\s+(GPU-\S+)\s.*H100.*96.00.DA.00.0C\s+580.1", printed)
    assert gpus == list(zip(fleet.ranks.serial, fleet.ranks.gpu_uuid, strict=True))
    assert set(re.findall(r"28\.39\.\d+", printed)) == set(ports.firmware)
    assert "Lowest and highest readings under load" in printed
