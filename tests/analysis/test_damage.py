"""A damaged file is refused, and never hangs or blames anything."""

import random
from pathlib import Path

import h5py
import pytest

import gpumuster
from gpumuster.file.merge import merge_files
from launching import TOP
from stand_ins import job

BLOCK = 4096


def contents(path):
    run = gpumuster.load(path)
    return run.attrs, {name: table.to_csv() for name, table in run.items()}


@pytest.fixture(params=["written", "merged"])
def sound(request):
    job("r.h5", "n1 n2", "--only", "sum,compute")
    if request.param == "merged":
        merge_files([Path("r.h5")], Path("merged.h5"))
    return Path("r.h5" if request.param == "written" else "merged.h5")


def test_with_any_block_zeroed_it_is_refused_or_the_same(sound):
    data, whole, refused = sound.read_bytes(), contents(sound), 0
    for start in range(0, len(data), BLOCK):
        end = min(start + BLOCK, len(data))
        Path("z.h5").write_bytes(data[:start] + bytes(end - start) + data[end:])
        try:
            assert contents("z.h5") == whole, start
        except gpumuster.InputError:
            refused += 1
    assert refused > 10


def test_one_wrong_letter_of_a_name_is_found_and_an_edit_is_no_damage(sound):
    data = sound.read_bytes()
    places = [place for place in range(len(data)) if data.startswith(b"GPU-n2-1", place)]
    place = random.Random(1).choice(places)
    Path("z.h5").write_bytes(data[:place] + b"GPU-n1-1" + data[place + 8 :])
    with pytest.raises(gpumuster.InputError, match="damaged"):
        gpumuster.load("z.h5")
    with h5py.File(sound, "a") as file:
        file["ranks/serial"][0] = "123"
    assert gpumuster.load(sound).ranks.serial[0] == "123"


def test_a_zeroed_heap_of_an_earlier_release_is_refused():
    data = (TOP / "tests/data/format-1-h100.h5").read_bytes()
    start = data.index(b"GCOL") + 256
    Path("z.h5").write_bytes(data[:start] + bytes(512) + data[start + 512 :])
    with pytest.raises(gpumuster.InputError, match="damaged"):
        gpumuster.load("z.h5")
