"""Logs and dumps as they really come, damaged, and ill-meant."""

import gzip
import json
import os
import pickle
import tracemalloc
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dead_jobs
from dead_jobs import all_wait_but, asked_to_dump, diagnosed, entry, named, start, torchrun, write
from gpumuster.file.dead_jobs import dumps, logs
from gpumuster.file.dead_jobs.patterns import PATTERNS
from gpumuster.file.dead_jobs.record import Job
from gpumuster.file.errors import InputError
from gpumuster.verdict.postmortem.diagnosis import diagnose
from launching import analyze, refusal

STALL = [*start(), *all_wait_but(5), asked_to_dump(5)]
FOUND = [(5, "n3", "stalled")]
WAITS = [entry(10), entry(11, "scheduled")]
TRACES = dead_jobs.dumps(WAITS, r5=WAITS[:1])
MIXED = [
    *STALL,
    *torchrun({4: -9, 5: -15}),
    *dead_jobs.xid(79),
    *dead_jobs.raised(2, "RuntimeError: CUDA error: device-side assert triggered"),
    "srun: error: n[1-2]: tasks 0-3,7: Killed",
    "srun: error: Node failure on n4",
]
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)


def of_bytes(*chunks):
    return diagnose(Job("job", logs.events_in("job.log", chunks)))


@pytest.mark.parametrize(
    "dress",
    [
        "\x1b[1;31m{}\x1b[0m\n",
        "{}\r\n",
        "  2: {}\n",
        "[default1]:{}\n",
        "2030-03-01T12:00:00.1Z {}\n",
        " 40%|####  | 4/10\r{}\n",
        "\0\0\0{}\n",
        "\udcff" + "x" * 70_000 + " {}\n",
    ],
    ids=["colours", "CRLF", "srun", "tee", "times", "progress", "zeros", "long lines"],
)
def test_a_log_in_any_dress(dress):
    content = "".join(map(dress.format, STALL)).encode(errors="surrogateescape")
    assert named(diagnosed(write("job", {"job.log.gz": gzip.compress(content, 1)}))) == FOUND


def test_ranks_that_share_a_line():
    assert (
        named(
            diagnosed(write("job", {"job.log": [*start(), "".join(STALL[8:])[:1500], *STALL[8:]]}))
        )
        == FOUND
    )
    pairs = ["".join(STALL[place : place + 3]) for place in range(8, len(STALL), 3)]
    assert named(diagnosed(write("job", {"job.log": [*start(), *pairs]}))) == FOUND


def test_labels_place_a_rank():
    error = "RuntimeError: CUDA error: unknown error"
    by_srun = [f" 6: {error}", "srun: error: n4: task 6: Exited with exit code 1"]
    by_pdsh = [f"n4: [rank6]: {error}"]
    for log in (by_srun, by_pdsh):
        assert named(diagnosed(write("job", {"job.log": log}))) == [(6, "n4", "gpu-error")]


def test_shuffled_summaries_place_no_rank():
    one, other = torchrun({0: -6})[-3:], torchrun({5: -9})[-3:]
    shuffled = [one[0], other[0], other[1], one[1], one[2], other[2]]
    assert named(diagnosed(write("job", {"job.log": shuffled}))) == []


def test_json_dumps_and_one_that_was_cut_off():
    files = {f"{name}.json": own for name, own in TRACES.items() if name != "trace_0"}
    found = diagnosed(write("job", files | {"trace_0": pickle.dumps(TRACES["trace_0"])[:-9]}))
    assert named(found) == [(5, "", "stalled")]
    assert "trace_0 was left out" in found.notes[0]


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_a_pickle_with_a_class_is_refused_and_not_run(protocol):
    write("job", TRACES | {"trace_3": pickle.dumps(Trap(), protocol)})
    assert "plain data" in refusal(analyze("postmortem", "job"))
    assert not Path("sprung").exists()


@pytest.mark.parametrize(
    "content",
    [
        b"\x80\x02Nr\xff\xff\xff\x7f.",
        b"\x80\x02})" + b"\x85" * 1_000_000 + b"Ns.",
        b"\x80\x02})" + b"2\x86" * 80 + b"Ns.",
    ],
    ids=["a memo of 32 GB", "a key that overflows the stack", "a key that takes for ever"],
)
def test_a_pickle_cannot_take_the_machine(monkeypatch, content):
    monkeypatch.setattr(dumps, "LEAST_SECONDS", 0.2)
    with pytest.raises(InputError, match="trace_0"):
        diagnosed(write("job", {"trace_0": content}))


def test_input_past_the_limits_is_refused():
    write(
        ".",
        {"long.log": ["loss 0.3"], "trace_0": b"\x80\x02", "rank.log": dead_jobs.timeout(1 << 17)},
    )
    os.truncate("long.log", 17 << 30)
    os.truncate("trace_0", 1 << 30)
    write(".", {"tasks.log": [f"srun: error: n{n}: tasks 0-99999: Killed" for n in range(11)]})
    limits = {
        "long.log": "16 GiB",
        "trace_0": "64 MiB",
        "rank.log": "131,072",
        "tasks.log": "1,000,000",
    }
    for name, limit in limits.items():
        with pytest.raises(InputError, match=limit):
            diagnosed(name)


def test_memory_does_not_grow_with_a_log():
    chunk = ("loss 0.3\n" * 20_000 + "\n".join(STALL) + "\n").encode()
    peaks = []
    for count in (4, 40):
        tracemalloc.start()
        logs.events_in("job.log", (chunk for _ in range(count)))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_a_log_s_text_stays_text():
    error = "RuntimeError: CUDA error: unknown error \x1b]0;title\x07\u202e"
    log = [*dead_jobs.raised(0, error), *torchrun({0: 1}, host="$(reboot)")]
    result = analyze("postmortem", write("job", {"job.log": log}))
    assert result.returncode == 1
    assert not set(result.stdout) & set("\x1b\x07\u202e")
    assert "sbatch" not in result.stdout


@seeded
@given(st.permutations(STALL), st.integers(1, 3000))
def test_neither_order_nor_chunks_matter(lines, size):
    content = "".join(f"{line}\n" for line in lines).encode()
    chunks = (content[place : place + size] for place in range(0, len(content), size))
    assert named(of_bytes(*chunks)) == FOUND


@seeded
@given(st.integers(0, 400))
def test_a_log_that_is_cut_off_blames_nobody_else(lost):
    found = of_bytes("\n".join(STALL).encode()[: -lost or None])
    assert [each.rank for each in found.suspects] == [5]


WORDS = [word for pattern in PATTERNS for word in pattern.words]
EDITS = st.tuples(
    st.integers(0, 1 << 20),
    st.integers(0, 12),
    st.sampled_from([*WORDS, "9" * 30, "-", "\n", "[rank3]:", "٣"]).map(str.encode)
    | st.binary(max_size=4),
)


def edited(content, edits):
    for place, length, new in edits:
        place %= len(content)
        content = content[:place] + new + content[place + length :]
    return content


@seeded
@given(st.lists(st.sampled_from(MIXED), min_size=1, max_size=40), st.lists(EDITS, max_size=12))
def test_any_log_is_read_or_refused(lines, edits):
    with suppress(InputError):
        found = of_bytes(edited("\n".join(lines).encode() + b"\n" * 200, edits))
        assert found.blame in ("application", "hardware", "unknown")
        assert not {each.rank for each in found.suspects} & set(found.waited)


VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=5) | st.just("nccl:recv 1<-99"),
    lambda inner: st.lists(inner, max_size=3),
    max_leaves=4,
)


@pytest.fixture(scope="module")
def reader():
    with dumps.confined_reader() as own:
        yield own


@seeded
@given(
    changes=st.dictionaries(st.sampled_from(list(entry(1))), VALUES, max_size=2),
    members=st.lists(st.integers(0, 9), max_size=9),
    edits=st.lists(EDITS, max_size=1),
    is_json=st.booleans(),
)
def test_any_dump_is_read_or_refused(reader, changes, members, edits, is_json):
    data = dead_jobs.dump([WAITS[0], WAITS[1] | changes], {"0": members})
    content = edited(json.dumps(data).encode() if is_json else pickle.dumps(data), edits)
    with suppress(InputError):
        found = diagnose(Job("job", dumps=[dumps.dump_in("trace_1", content, reader)]))
        assert all(0 <= each.rank < 1 << 17 for each in found.suspects)
