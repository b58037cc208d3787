"""The verdict on fleets put together from the files of healthy cards."""

from itertools import combinations

import h5py
import numpy as np
import pytest

import gpumuster
from gpumuster.file.merge import merge
from launching import TOP

CARDS = TOP.parent / "shared/real-cards"
pytestmark = pytest.mark.skipif(
    not CARDS.exists(), reason="the cards' files are not beside this checkout"
)


def card(name, slow=None, **readings):
    """`slow` has a factor on the times of each resource."""
    run = gpumuster.load(CARDS / f"{name}.h5")
    factors = (
        run.cases.resource.map(slow or {}).astype(float).fillna(1).to_numpy()[run.results.case]
    )
    times = ["median", "median_low", "median_high", "spread"]
    samples = run.samples.value.to_numpy() * np.repeat(factors, run.results.sample_count)
    tables = {
        **run.tables,
        "results": run.results.assign(**run.results[times].mul(factors, axis=0)),
        "evidence": run.evidence.assign(**readings),
    }
    del tables["observations"]
    return gpumuster.Run(run.attrs, tables, lambda start, stop: samples[start:stop])


def rulings(*cards, **options):
    result = gpumuster.verdict(merge(cards, ["card"] * len(cards)), **options)
    return [(found.verdict, found.node, found.cause) for found in result.findings], result


def test_they_load_whole():
    for path in sorted(CARDS.glob("*.h5")):
        run = gpumuster.load(path)
        with h5py.File(path) as file:
            for name, group in file.items():
                assert all(
                    len(run[name][column]) == len(values) for column, values in group.items()
                )
        assert list(run.components.kind[:2]) == ["node", "gpu"]


def test_no_one_pair_or_whole_set_of_them_gives_a_finding():
    cards = [gpumuster.load(path) for path in sorted(CARDS.glob("*.h5"))]
    assert len(cards) >= 6
    for size in (1, 2, len(cards) - 1, len(cards)):
        for chosen in combinations(cards, size):
            found, result = rulings(*chosen)
            assert (found, set(result.gpus.verdict)) == ([], {"pass"})
            assert result.status() == 0


@pytest.mark.parametrize("model", ["h100", "h200"])
def test_none_fails_with_another_as_its_baseline(model):
    cards = [gpumuster.load(path) for path in sorted(CARDS.glob(f"{model}*.h5"))]
    for one, other in combinations(cards, 2):
        assert rulings(one, baseline=other)[0] == rulings(other, baseline=one)[0] == []


@pytest.mark.parametrize("name", ["h100-b", "h200-a"])
@pytest.mark.parametrize(
    ("slow", "readings", "cause"),
    [
        ({"compute": 3, "memory": 3}, {"temperature_c": 92}, "thermal"),
        ({"compute": 1.5}, {}, "slow-compute"),
        ({"memory": 1.5}, {}, "slow-memory"),
        ({"host-link": 3}, {}, "slow-host-path"),
        ({"compute": 2}, {"other_processes": 1}, "other-process"),
        ({}, {"new_corrected_ecc": 1e6}, "corrected-ecc"),
        ({}, {"remap_pending": 1}, "remap-pending"),
    ],
)
def test_a_lone_card_is_held_against_its_hardware(name, slow, readings, cause):
    assert rulings(card(name, slow, **readings))[0] == [("fail", name, cause)]


def test_a_retest_of_another_length_clears_no_slow_card():
    healthy = [card(f"h100-{letter}") for letter in "abc"]
    slow, again = card("h100-d", {"compute": 1.12}), card("h100-d", {"compute": 1.12})
    again.attrs["start_time"] = "2031-01-01T00:00:00Z"
    again.cases["variant"] = again.cases.variant.mask(again.cases.sustained == 1, "for 20 s")
    again.cases["revision"] = again.cases.revision + (again.cases.benchmark == "constant")
    assert rulings(*healthy, slow, again)[0] == [("fail", "h100-d", "slow-compute")]
    fleet = merge([*healthy, slow], ["card"] * 4)
    assert rulings(again, baseline=fleet)[1].status() == 3


def test_another_version_of_a_library_is_other_work():
    newer = card("h100-a", {"compute": 0.85})
    newer.cases["library"] = newer.cases.library.mask(newer.cases.impl == "cublas", "14.0")
    newer.cases["revision"] = newer.cases.revision + (newer.cases.benchmark == "constant")
    assert rulings(card("h100-b"), newer)[0] == []


def test_a_lower_power_limit_warns_and_lowers_the_floor():
    capped = card("h100-a", {"compute": 1.4})
    capped.ranks["power_limit_w"] = 400.0
    assert rulings(capped)[0] == [("warn", "h100-a", "power-limit")]


def test_a_fleet_at_half_speed_is_one_finding():
    cards = [card(f"h100-{letter}", {"compute": 2}) for letter in "abcd"]
    assert rulings(*cards)[0] == [("fail", "", "slow-compute")]


@pytest.mark.parametrize("slow", "abcdh")
@pytest.mark.parametrize("others", [1, 4])
def test_a_card_13_percent_slow_is_named_among_any_others(slow, others):
    healthy = [card(f"h100-{letter}") for letter in "abcdh" if letter != slow][:others]
    found, _ = rulings(card(f"h100-{slow}", {"compute": 1.13}), *healthy)
    # That card's driver reported heat, which is harmless until it is slow.
    assert found == [("fail", f"h100-{slow}", "thermal" if slow == "h" else "slow-compute")]
