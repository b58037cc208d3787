"""The manual's Python and TOML examples, and its way to compare real cards."""

import re
import shutil
from pathlib import Path

import pandas as pd

import gpumuster
from launching import JOB, TOP, run
from manual import PAGES, block_with

RESULTS = TOP / "tests/data/format-1-h100.h5"


def example(page, language):
    return re.search(f"(?s)```{language}\n(.*?)```", (TOP / "docs" / page).read_text())[1]


def test_the_contract_is_a_sound_site_file():
    Path("site.toml").write_text(example("accept.md", "toml"))
    assert len(gpumuster.load_site("site.toml").expectations) == 8


def test_the_tables_have_a_node_and_a_gpu_in_every_row():
    shutil.copy(RESULTS, "fleet.h5")
    names = {}
    exec(example("compare.md", "python"), names)
    exporting = block_with(">times.csv")
    assert (
        run("bash", "-ec", exporting, env={"PATH": f"{JOB.parent}:/usr/bin:/bin"}).returncode == 0
    )
    for name, benchmarks in (("times", {"sum", "dot"}), ("samples", {"startup"})):
        for table in (names[name], pd.read_csv(f"{name}.csv")):
            assert set(table.benchmark) == benchmarks
            assert table[["node", "gpu_uuid"]].notna().all(axis=None)


def test_every_link_leads_to_a_page_and_a_heading():
    for page in (*PAGES, TOP / "CHANGELOG.md"):
        prose = re.sub(r"(?s)```.*?```", "", page.read_text())
        for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            assert target.exists()
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
                assert anchor in [
                    re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings
                ]
