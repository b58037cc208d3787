"""`verdict` on the output of nccl-tests, nvbandwidth, nvidia-smi and ibstat."""

import gzip
import random
import re
from pathlib import Path

import pytest

from fleets import Fleet
from gpumuster import InputError
from launching import analyze, refusal
from tool_outputs import PROGRAMS, ibstat, nccl_tests, nvbandwidth, nvidia_smi, said, verdict_of

UP, DOWN = ("Active", 400), ("Down", 10)
STORAGE = ("Active", 100, "Ethernet")
NVLINKS = "".join(
    f"GPU {gpu}: NVIDIA H200 (UUID: GPU-{gpu})\n"
    + "".join(
        f"\t Link {link}: {'<inactive>' if (gpu, link) == (1, 2) else '26.562 GB/s'}\n"
        for link in range(4)
    )
    for gpu in range(2)
)
SICK = {
    "nccl-tests": nccl_tests(200),
    "nvbandwidth": nvbandwidth(lambda *pair: 100 if 2 in pair else 380, gpus=4),
    "nvidia-smi": nvidia_smi(pending="Yes", gpus=2),
    "xml": nvidia_smi(True, pending="Yes", gpus=2),
    "nvlink": NVLINKS,
    "ibstat": ibstat(UP, UP, UP, DOWN),
}


def each_line(prefix):
    return lambda text: "".join(prefix + line for line in text.splitlines(True))


AS_SAVED = {
    "Windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "from a web page": lambda text: text.replace("  ", "\xa0 ").encode("cp1252"),
    "without indentation": lambda text: re.sub(r"(?m)^[ \t]+", "", re.sub("  +", " ", text)),
    "in a chat": lambda text: f"I get this:\n```\n$ sudo ./test.sh\n{text}```\nIs it normal?",
    "quoted": each_line("> "),
    "coloured": each_line("\x1b[0;32m"),
    "srun -l": each_line(" 0: "),
    "mpirun": each_line("[1,0]<stdout>:"),
    "kubectl": each_line("2026-03-01T10:00:00.123456789Z "),
    "double-spaced": lambda text: text.replace("\n", " \n\n").rstrip(),
}


@pytest.mark.parametrize("tool", SICK)
def test_an_output_gives_one_answer_however_it_was_saved(tool):
    clean = verdict_of(SICK[tool])
    assert (clean["status"], len(clean["findings"])) == (1, 1)
    for name, save in AS_SAVED.items():
        assert verdict_of(save(SICK[tool])) == clean, name


@pytest.mark.parametrize("tool", SICK)
def test_an_output_that_is_cut_off_is_refused_or_has_lost_nothing(tool):
    text, chance = SICK[tool], random.Random(1)
    refused = 0
    for _ in range(12):
        part = text[: chance.randrange(len(text))].encode()
        try:
            answer = verdict_of(part)
        except InputError:
            refused += 1
        else:
            # Only whole adapters or GPUs can be missing unseen.
            is_between = tool in ("ibstat", "nvlink") or "the output has" in str(
                answer["not_checked"]
            )
            assert answer["status"] == 1 or is_between, part[-200:]
    assert refused >= 6


@pytest.mark.parametrize("tool", SICK)
def test_a_garbled_output_is_judged_or_refused(tool):
    chance = random.Random(2)
    odd = ["", "0", "-1", "N/A", "nan", "inf", "9" * 30, "0.00", "1e+99", "\n", "<", "²", "٣"]
    for _ in range(15):
        words = re.split(r"(\s+)", SICK[tool])
        for place in chance.sample(range(len(words)), 4):
            words[place] = chance.choice(odd)
        try:
            status = verdict_of("".join(words).encode())["status"]
        except InputError:
            status = 2
        assert status in range(4)


@pytest.mark.parametrize("collective", PROGRAMS)
def test_a_collective_is_known_by_its_columns(collective):
    lines = verdict_of(nccl_tests(350, collective=collective))["checked"]
    assert f"{collective} in a node, 8 GiB: 350 GB/s" in lines[0]


@pytest.mark.parametrize(
    "change",
    [
        # NCCL's own lines come in the middle of a row, with no space before them.
        lambda text: text.replace("  -1  ", "  -1n1:9:9 [0] NCCL INFO Launch mode Parallel\n  "),
        lambda text: text.replace("  -1  ", "  -1NCCL version 2.28.3+cuda13.0\n  "),
        lambda text: text.replace("      0  ", "      0other:9:12 [3] NCCL INFO Connected\n  "),
        # Earlier versions.
        lambda text: re.sub(r"Group  0 |  root|    -1", "", text).replace("#wrong", "error"),
        lambda text: re.sub(r"(?m)(?<=      0)$", " 2026-03-01 10:00:00", text),
    ],
)
def test_the_forms_of_nccl_tests_give_one_answer(change):
    text = nccl_tests(200)
    assert change(text) != text
    assert verdict_of(change(text)) == verdict_of(text)


def test_wrong_values_fail_however_fast():
    assert said(nccl_tests(480, wrong=2)) == (1, [("fail", "n1", "gpu-fabric-error")])


def test_an_excerpt_names_the_flags_that_it_needs():
    rows = "".join(re.findall(r"(?m)^(?:# +size| +\d).*\n", nccl_tests(460, nodes=2)))
    with pytest.raises(InputError, match="GPU model or its number of nodes; give --gpu-model and"):
        verdict_of(rows)
    answer = verdict_of(rows, "--gpu-model", "h100", "--nodes", 2)
    assert (answer["status"], answer["coverage"]["gpus"]) == (0, 16)
    with pytest.raises(InputError, match="correct --nodes"):
        verdict_of(rows, "--gpu-model", "h100", "--nodes", 2, "--gpus-per-node", 4)


def test_ibstat_gives_nccl_tests_its_network():
    slow = nccl_tests(90, nodes=4)
    assert said(slow, ibstat(*[UP] * 8)) == (1, [("fail", "fleet", "slow-fabric")])
    assert said(slow, ibstat(UP, UP, STORAGE)) == (0, [])
    speeds = [f"NET/IB: [{n}] mlx5_{n}:uverbs{n}:1/IB provider=Mlx5 speed=400000 " for n in (0, 1)]
    assert said(nccl_tests(90, nodes=4, messages=speeds)) == (0, [])


@pytest.mark.parametrize("as_xml", [False, True])
@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"old-ecc": "3", "generation": "1", "state": "P8"}, None),
        ({"generation": "3"}, ("fail", "link-generation")),
        ({"width": "8x"}, ("fail", "narrow-link")),
        ({"brake": "Active"}, ("fail", "power-brake")),
        ({"ecc": "2"}, ("fail", "uncorrected-ecc")),
        ({"failed": "Yes"}, ("fail", "remap-failed")),
        ({"recovery": "Reboot"}, ("fail", "reboot-required")),
        ({"state": "GPU requires reset"}, ("fail", "reset-required")),
        ({"memory": "96 C"}, ("fail", "thermal")),
        ({"status": "Unknown Error"}, ("fail", "fabric-manager")),
        ({"fabric": "In Progress", "status": "N/A"}, ("warn", "fabric-manager")),
        ({"limit": "500.00 W"}, ("warn", "power-limit")),
    ],
)
def test_nvidia_smi_meets_the_rules_of_a_run(as_xml, fields, expected):
    found = [(expected[0], "GPU-n1-1", expected[1])] if expected else []
    assert said(nvidia_smi(as_xml, **fields))[1] == found


def test_a_gpu_that_nvidia_smi_has_lost_is_named():
    lost = "Unable to determine the device handle for GPU0000:3B:00.0: Unknown Error\n"
    (found,) = verdict_of(lost)["findings"]
    assert (found["pci_address"], found["cause"]) == ("0000:3b:00.0", "missing-gpu")
    assert said(nvidia_smi(), "--gpus-per-node", 8, "--host", "n1")[1] == [
        ("fail", "n1", "missing-gpu")
    ]


@pytest.mark.parametrize(
    ("ports", "expected"),
    [
        ([UP] * 8 + [DOWN, STORAGE], []),
        ([UP, (*DOWN, "InfiniBand", 0)], []),
        ([UP] * 7 + [("Active", 200)], [("fail", "mlx5_7", "port-trained-low")]),
        ([UP] * 7 + [("Initializing", 400)], [("fail", "mlx5_7", "port-down")]),
        ([DOWN, DOWN, STORAGE], [("warn", f"mlx5_{port}", "port-down") for port in (0, 1)]),
    ],
)
def test_ibstat_judges_only_the_ports_for_jobs(ports, expected):
    assert said(ibstat(*ports))[1] == expected


def test_only_a_node_that_was_named_is_drained():
    Path("n7.txt").write_text(nvidia_smi(failed="Yes"))
    unnamed = analyze("verdict", "n7.txt", "--drain")
    assert (unnamed.returncode, unnamed.stdout) == (1, "")
    assert "--host" in unnamed.stderr
    assert analyze("verdict", "n7.txt", "--host", "n7", "--exclude").stdout == "n7\n"

    of_hosts = {"a1": nvidia_smi(host="a1"), "a2": nvidia_smi(host="a2", failed="Yes")}
    pdsh = "".join(each_line(f"{host}: ")(text) for host, text in of_hosts.items())
    clush = "".join(f"{'-' * 15}\n{host}\n{'-' * 15}\n{text}" for host, text in of_hosts.items())
    assert [verdict_of(each)["exclude"] for each in (pdsh, clush)] == [["a2"]] * 2
    with pytest.raises(InputError, match="a file of its own"):
        verdict_of("".join(of_hosts.values()))


def test_outputs_join_each_other_and_results_files():
    answer = verdict_of(nvidia_smi(gpus=8), nccl_tests(470), nvbandwidth(380), "--host", "n1")
    assert (answer["status"], len(answer["gpus"])) == (0, 8)
    Fleet(2, 2, first_node=5).write()
    assert said("r.h5", nccl_tests(200)) == (1, [("fail", "n1", "slow-gpu-fabric")])


def test_a_pipe_and_a_packed_file_are_read():
    Path("q.gz").write_bytes(gzip.compress(SICK["xml"].encode()))
    assert verdict_of("q.gz")["status"] == 1
    Path("q").write_text(SICK["xml"])
    with Path("q").open() as pipe:
        assert analyze("verdict", "-", stdin=pipe).returncode == 1


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("notes.txt", b"hello\n", "nor the text of nccl-tests"),
        ("bomb.gz", gzip.compress(b" " * (65 << 20), 1), "too large"),
        ("cut.gz", gzip.compress(SICK["xml"].encode())[:-20], "cut off"),
        ("cut.log", SICK["nccl-tests"][:1100].encode(), "cut off"),
        (
            "dead.log",
            SICK["nccl-tests"][:900].encode() + b"\nn1: Test NCCL failure a.cu:9",
            "finish",
        ),
        ("entity.xml", SICK["xml"].replace("GPU-n1-0", "&all;").encode(), "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_refused_in_a_line(name, data, words):
    Path(name).write_bytes(data)
    assert words in refusal(analyze("verdict", name))
