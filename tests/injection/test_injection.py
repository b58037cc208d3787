"""The campaign finds places, corrupts them, and counts."""

import json
import random
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from injection.campaign import Trial, assemble, assemble_if_real, run_trials, table, wilson_interval
from injection.ptx_faults import KINDS, draw_fault
from injection.ptx_sites import Register, sites_in, without_comments
from launching import BUILD, needs_gpu

TOP = Path(__file__).parents[2]
MODULE = without_comments("""
.version 8.0
.target sm_90
.address_size 64
.func (.param .b32 out) helper(.param .b32 in);
.visible .entry kernel(.param .u64 where)
{
    .reg .pred %p<2>;
    .reg .b32 %r<9>;
    .reg .b64 %rd<2>;
    ld.param.u64 %rd1, [where];
    ld.global.v2.u32 {%r1, %r2}, [%rd1];  // Only a dead instruction reads the second.
    add.s32 %r3, %r2, 1;
again:
    { .reg .pred p; setp.lt.f32 p, %r1, 0f3F800000; selp.b32 %r4, %r1, 7, p; }
    setp.eq.u32 %p1, %r4, 0;
    @!%p1 fma.rn.f32 %r4, %r4, %r1, %r1;
    atom.shared::cluster.add.u32 %r5, [%r1], %r4;
    bar.sync %r4;
    st.global.u32 [%rd1], %r5;
    @%p1 bra again;
    ret;
}
""")


def test_the_places_are_the_results_that_are_used():
    assert [(site.opcode, site.result, site.guard, site.unit) for site in sites_in(MODULE)] == [
        ("ld.param.u64", Register("%rd1", 64), None, "constant cache"),
        ("ld.global.v2.u32", Register("%r1", 32), None, "path to L1 and L2"),
        ("setp.lt.f32", Register("p", 1), None, "f32 units"),
        ("selp.b32", Register("%r4", 32), None, "integer units"),
        ("setp.eq.u32", Register("%p1", 1), None, "integer units"),
        ("fma.rn.f32", Register("%r4", 32), "!%p1", "f32 units"),
        ("atom.shared::cluster.add.u32", Register("%r5", 32), None, "distributed shared memory"),
    ]


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
@pytest.mark.parametrize("source", ["arithmetic", "warpgroup"])
def test_every_kind_of_fault_assembles_in_results_of_every_width(source, tmp_path):
    command = ["nvcc", "-std=c++17", "-I", TOP, "-arch=compute_90a", "--ptx", "-o", "a.ptx"]
    subprocess.run([*command, TOP / f"kernels/cuda/sm/{source}.cu"], check=True)
    module, draws = without_comments(Path("a.ptx").read_text()), random.Random(1)
    faults = [draw_fault(draws, site, 5) for site in sites_in(module) for _ in range(3)]
    if source == "warpgroup":
        faults = [fault for fault in faults if fault.site.unit == "tensor cores"]
    chosen = {(fault.kind, fault.site.result.bits): fault for fault in faults}
    assert {kind for kind, _ in chosen} == set(KINDS)
    for fault in chosen.values():
        assert b"fault_has_struck" in assemble(module, fault, tmp_path / "a.cubin").read_bytes()


@pytest.mark.skipif(not shutil.which("ptxas"), reason="needs ptxas")
@pytest.mark.parametrize("kind", KINDS)
def test_a_word_that_the_assembler_drops_takes_no_fault(kind, tmp_path):
    module = MODULE.replace(
        "ld.global.v2.u32 {%r1, %r2}, [%rd1];",
        "ld.global.u64 %rd0, [%rd1]; mul.lo.u64 %rd0, %rd0, %rd0; cvt.u32.u64 %r1, %rd0;",
    ).replace(".func (.param .b32 out) helper(.param .b32 in);", "")
    (site,) = (site for site in sites_in(module) if site.opcode == "mul.lo.u64")
    fault = replace(draw_fault(random.Random(1), site, 5), kind=kind)
    assert assemble_if_real(module, replace(fault, bit=31), tmp_path / "a.cubin")
    assert not assemble_if_real(module, replace(fault, bit=32), tmp_path / "a.cubin")


# It speaks as gpumuster-injected does. A cubin's name says when the fault strikes, and how it ends.
STAND_IN = f"""#!{sys.executable}
import json, signal, sys
for line in sys.stdin:
    strikes, ends, status = line.split()[1].split("-")
    for sample in range(int(ends) + 1):
        print(json.dumps(dict(sample=sample, struck=sample > int(strikes))), flush=True)
    if status == "timeout":
        signal.raise_signal(signal.SIGALRM)
    struck = status != "failed" and sample >= int(strikes)
    part = "the f32 units of SM 5" * (status == "wrong")
    print(json.dumps(dict(sample=sample + 1, struck=struck, status=status, part=part)), flush=True)
    if status == "failed":
        break
"""


def test_the_campaign_outlives_crashes_and_hangs_and_counts_only_what_struck(tmp_path):
    program = tmp_path / "injected"
    program.write_text(STAND_IN)
    program.chmod(0o755)
    cubins = ["0-0-wrong", "0-0-failed", "3-3-timeout", "1-9-ok", "99-9-ok", "1-6-wrong"]
    fault = draw_fault(random.Random(1), sites_in(MODULE)[5], 5)
    trials = [Trial(fault, False) for _ in cubins]
    run_trials([program], trials, cubins)
    assert [trial.status for trial in trials] == [name.split("-")[2] for name in cubins]
    assert list(table(trials, [("long", 10), ("short", 2)]))[2:4] == [
        "| long | 5 | 80.0% (37.6% to 96.4%) | 40.0% | 40.0% |",
        "| short | 5 | 40.0% (11.8% to 76.9%) | 20.0% | 20.0% |",
    ]


@needs_gpu
def test_faults_in_the_real_kernels_are_found_on_their_own_sm(tmp_path):
    program, record = BUILD / "gpumuster-injected", tmp_path / "trials.json"
    if not program.exists() or not shutil.which("cuobjdump"):
        pytest.skip("needs CUDA 12.8, and cuobjdump")
    command = [sys.executable, "-m", "injection.campaign", program, "short=50", "--faults", "80"]
    result = subprocess.run(
        [*command, "--trials", record], cwd=TOP / "tests", capture_output=True, text=True
    )
    if "lacks PTX" in result.stderr:
        pytest.skip(result.stderr)
    assert result.returncode == 0, result.stderr
    struck = [trial for trial in json.loads(record.read_text()) if trial["struck_in"] < 50]
    named = [
        trial for trial in struck if trial["part"].endswith(f" {trial['fault']['multiprocessor']}")
    ]
    assert len(named) > 0.8 * len(struck) > 30


def test_the_interval_is_wilsons():
    assert wilson_interval(990, 1000) == pytest.approx((0.9817, 0.9946), abs=1e-4)
