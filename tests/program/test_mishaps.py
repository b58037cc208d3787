"""Whichever rank is struck, and whenever, no other is blamed and the file stays good.

GPUMUSTER_MISHAPS says how many seeded runs to make.
"""

import os
import random
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest

import gpumuster
from launching import FAULTY, MPIRUN, finish, processes_in, start, wait_until
from mishaps import preloading_mishaps

RANKS = 3
RUN = [FAULTY, "run", "--only", "sum", "-o", "r.h5", "--force"]
CRASHES = [signal.SIGSEGV, signal.SIGABRT]
STOPS = [signal.SIGTERM, signal.SIGUSR1]
IN_THE_LAST_WRITE = [(1, signal.SIGSTOP), (1, signal.SIGSEGV), (0, signal.SIGSEGV)]
SEEDS = range(int(os.environ.get("GPUMUSTER_MISHAPS", "8")))


def launch(folder, mishap="", save_seconds=0, kill_wait=1, deadline=4):
    settings = preloading_mishaps() | {
        "FAKE_GPUS": 3,
        "FAKE_STEPS": folder,
        "FAKE_MISHAP": mishap,
        "FAKE_SAVE_SECONDS": save_seconds,
    }
    return start(
        *MPIRUN,
        *("--mca", "odls_base_sigkill_timeout", kill_wait, "-n", RANKS),
        *("env", *(f"{name}={value}" for name, value in settings.items())),
        *RUN,
        *("--deadline", deadline),
        cwd=folder,
    )


@pytest.fixture(scope="module")
def steps(tmp_path_factory):
    """Each rank's, in a run that saves too slowly for any save but the first and the last."""
    folder = tmp_path_factory.mktemp("steps")
    assert finish(launch(folder, save_seconds=0.5, deadline=60)).returncode == 0
    return [(folder / f"steps-{rank}").read_text().splitlines() for rank in range(RANKS)]


def last_write(steps):
    """The step at which a rank begins the last write, or begins to wait for it."""
    barriers = [number for number, name in enumerate(steps) if name == "after MPI_Barrier"]
    return barriers[-3] + 1


@dataclass
class Ending:
    folder: Path
    status: int
    output: str
    # Of each save in turn, and of what is left at the path.
    complete: list[bool]
    blamed: set[int]

    @property
    def outcome(self):
        return self.status, self.blamed, self.complete[-1:] == [True]


def strike(folder, rank, step, number, delay=0, **options):
    """Runs a job with that mishap, and checks what must hold for any."""
    result = finish(launch(folder, f"{rank} {step} {number:d} {delay}", **options), 100)
    wait_until(lambda: not processes_in(folder), 20)
    saves = list(map(gpumuster.load, [*sorted(folder.glob("saved-*")), *folder.glob("r.h5")]))
    complete = [bool(save.complete) for save in saves]
    assert complete == sorted(complete), "a finished file became incomplete"

    blamed = set()
    for save in saves:
        assert len(save.samples) == save.results.sample_count.sum()
        assert set(save.nodes.status) <= {"ok"}
        for table in (save.ranks.reset_index(drop="rank" in save.ranks), save.results):
            blamed |= set(table["rank"][table.status != "ok"])
    output = result.stdout + result.stderr
    blamed |= set(map(int, re.findall(r"(?m)^(?:lost|failed|timeout): rank (\d+)", output)))
    assert "a fault in gpumuster itself" not in output
    return Ending(folder, result.returncode, output, complete, blamed)


def strike_all(tmp_path_factory, mishaps):
    """A few at a time, since they mostly wait. Gives a future for each."""
    with ThreadPoolExecutor(4) as pool:
        return {
            name: pool.submit(strike, tmp_path_factory.mktemp("mishap"), **mishap)
            for name, mishap in mishaps.items()
        }


@pytest.fixture(scope="module")
def chosen(steps, tmp_path_factory):
    def mishap(rank, step, number, **options):
        return {"rank": rank, "step": step, "number": number, **options}

    mishaps = {
        (rank, number): mishap(rank, last_write(steps[rank]), number, delay=0.2, save_seconds=0.5)
        for rank, number in IN_THE_LAST_WRITE
    }
    for name, first in (("first save", 0), ("last save", last_write(steps[0]))):
        save = steps[0].index("in a save", first)
        mishaps[name] = mishap(0, save, signal.SIGTERM, save_seconds=2.5)
    mishaps["before rename"] = mishap(0, steps[0].index("before rename"), signal.SIGSTOP)
    mishaps["slow saves alone"] = mishap(0, -1, signal.SIGTERM, save_seconds=4.5)
    return strike_all(tmp_path_factory, mishaps)


@pytest.mark.parametrize(("rank", "number"), IN_THE_LAST_WRITE)
def test_a_rank_struck_during_the_last_write_is_named_alone(chosen, rank, number):
    ending = chosen[rank, number].result()
    assert ending.outcome == (1, {rank}, True)
    assert not list(ending.folder.glob(".*.partial"))


def test_a_first_rank_that_wakes_up_cannot_undo_its_deputys_save(chosen):
    # mpirun wakes a frozen rank before it ends it.
    ending = chosen["before rename"].result()
    assert ending.outcome == (1, {0}, False)
    assert list(gpumuster.load(ending.folder / "r.h5").ranks.status) == ["lost", "ok", "ok"]


@pytest.mark.parametrize("save", ["first save", "last save"])
def test_sigterm_during_a_slow_save_blames_nobody(chosen, save):
    ending = chosen[save].result()
    assert ending.outcome == (3, set(), save == "last save")
    assert "stopped by signal 15" in ending.output


def test_a_save_may_outlast_the_deadline(chosen):
    assert chosen["slow saves alone"].result().outcome == (0, set(), True)


def mishap_of(seed, steps):
    chance = random.Random(seed)
    # Twelve seeds in a row have every kind of mishap for every role.
    rank = seed % RANKS
    number = chance.choice([[signal.SIGSTOP], CRASHES, [signal.SIGKILL], STOPS][seed % 4])
    # The end has few steps, and most of the races.
    first = chance.choice([0, last_write(steps[rank]) - 6])
    return {
        "rank": rank,
        "number": number,
        "step": chance.randrange(first, len(steps[rank])),
        "delay": chance.choice([0, 0, 0.002, 0.3]) * chance.random(),
        "save_seconds": chance.choice([0, 0, 0.5, 2.5]),
        # As under Slurm, the others then have time to name a killed rank.
        "kill_wait": chance.choice([1, 3]) if number == signal.SIGKILL else 1,
    }


@pytest.fixture(scope="module")
def seeded(steps, tmp_path_factory):
    return strike_all(tmp_path_factory, {seed: mishap_of(seed, steps) for seed in SEEDS})


@pytest.mark.parametrize("seed", SEEDS)
def test_a_seeded_mishap(steps, seeded, seed):
    mishap = mishap_of(seed, steps)
    rank, number, step = mishap["rank"], mishap["number"], mishap["step"]
    print(f"{steps[rank][step]}: {mishap}")
    ending = seeded[seed].result()
    status, blamed, complete = ending.outcome
    struck = (ending.folder / "struck").exists()
    print(f"struck {struck}, exit status {status}, blamed {blamed}, complete {complete}")

    was_sick = struck and number not in STOPS
    assert blamed <= ({rank} if was_sick else set())
    assert status != 1 or blamed
    assert status != 0 or (complete and not blamed)
    if not was_sick:
        assert status in ((0, 3) if struck else (0,))
    elif number != signal.SIGKILL and mishap["delay"] == 0 and 4 <= step <= last_write(steps[rank]):
        # From when the watchdogs run, until the last write.
        assert (status, blamed) == (1, {rank})
