"""The job script speaks of this job alone, and exits with 1 for nothing but a finding."""

import os
import re
import shutil
from pathlib import Path

import pytest
from private_slurm import SBATCH, ranks_by_node

import gpumuster
from launching import ENVIRONMENT, FAULTY, JOB, TOP, run, wait_until

ONE_GPU = "--nodelist=n17"


def as_a_module(commands):
    """The settings for a module that runs those commands as it is loaded."""
    return {"GPUMUSTER_MODULES": "site", "BASH_FUNC_module%%": f"() {{ {commands}; }}"}


def write_program(path, text):
    Path(path).write_text(text)
    Path(path).chmod(0o755)


def log_holds(text):
    return any(text in path.read_text() for path in Path().glob("*.out"))


@pytest.mark.parametrize("launcher", ["false", "true", "srun --mpi=nothing", "no-such-program"])
def test_a_launcher_that_fails_gives_no_verdict_of_an_old_file(slurm, programs, launcher):
    assert run(FAULTY, "run", "--only", "sum", "-o", "r.h5", env={"FAKE_GPUS": "1"}).returncode == 0
    status, log = slurm.measure(
        ONE_GPU, arguments=["--force"], GPUMUSTER_LAUNCHER=launcher, **programs
    )
    assert (status, "GPUMUSTER_LAUNCHER" in log, "r.h5" in log) == (2, True, False)


@pytest.mark.parametrize(("faults", "status"), [("", 2), ("GPU-n17-0/sum/wrong", 1)])
def test_a_traceback_of_the_verdict_is_no_finding_and_hides_none(slurm, programs, faults, status):
    first_line = Path("bin/gpumuster-analyze").read_text().splitlines()[0]
    write_program("bin/gpumuster-analyze", f"{first_line}\nraise MemoryError\n")
    result, log = slurm.measure(ONE_GPU, FAKE_FAULTS=faults, **programs)
    assert (result, "wrong: rank 0 on n17" in log) == (status, bool(faults))


def test_a_python_that_cannot_start_is_a_fault_of_the_set_up(slurm, programs):
    status, log = slurm.measure(ONE_GPU, PYTHONHOME="/nonexistent", **programs)
    assert (status, "pip install" in log) == (2, True)


def test_a_script_that_is_started_wrongly_says_how(slurm):
    result = slurm.run("bash", SBATCH)
    assert (result.returncode, "submit this with sbatch" in result.stderr) == (2, True)


def test_a_soak_that_would_outlast_the_job_is_refused_at_once(slurm, programs):
    status, log = slurm.measure(ONE_GPU, arguments=["--soak", 14400], **programs)
    assert (status, "--time=4:20:00" in log, Path("r.h5").exists()) == (2, True, False)


@pytest.fixture
def without_pmix(slurm):
    """Commands after which srun has every plugin but those for PMIx."""
    folders = re.search(r"PluginDir *= (\S+)", slurm.run("scontrol", "show", "config").stdout)
    Path("plugins").mkdir()
    for plugin in Path(folders[1]).glob("*.so"):
        if "pmix" not in plugin.name:
            Path("plugins", plugin.name).symlink_to(plugin)
    settings = (slurm.folder / "slurm.conf").read_text()
    Path("slurm.conf").write_text(f"{settings}PluginDir={os.getcwd()}/plugins\n")
    return f"export SLURM_CONF={os.getcwd()}/slurm.conf"


def test_without_pmix_mpirun_starts_a_rank_for_each_gpu(slurm, programs, without_pmix):
    if slurm.run("salloc", "--nodes=2", "mpirun", "true").returncode != 0:
        pytest.skip("this mpirun can start nothing under this Slurm")
    status, log = slurm.measure(
        "--nodelist=n[1-2,17]", "--gpus-per-node=1", **as_a_module(without_pmix), **programs
    )
    assert (status, "mpirun starts the ranks" in log) == (0, True)
    assert ranks_by_node() == {"n1": 4, "n2": 4, "n17": 1}


def test_with_neither_pmix_nor_mpirun_the_log_has_the_cure(slurm, programs, without_pmix):
    Path("plugins/mpi_pmi2.so").unlink(missing_ok=True)
    for name in ("srun", "scontrol", "readlink", "true"):
        Path("bin", name).symlink_to(shutil.which(name))
    # The script also looks for programs near itself.
    jobs = shutil.copytree(SBATCH.parent, Path("prefix/share/gpumuster/jobs").absolute())
    module = as_a_module(f"{without_pmix} PATH=/nonexistent")
    status, log = slurm.measure(GPUMUSTER_JOBS=str(jobs), **module, **programs)
    assert (status, "GPUMUSTER_MODULES" in log) == (2, True)


@pytest.mark.parametrize("export", ["NONE", "GPUMUSTER_MODULES"])
def test_modules_reach_the_ranks_whatever_is_exported(slurm, programs, export):
    # Such a job has the user's login environment, which this copy of the script stands in for.
    login = {name: value for name, value in ENVIRONMENT.items() if name.startswith("PYTHON")}
    login |= programs | {"GPUMUSTER_JOBS": SBATCH.parent, "GPUMUSTER_MODULES": "site"}
    lines = [f"export {name}='{value}'" for name, value in login.items()]
    lines.append("module() { export FAKE_MODEL=Loaded; }")
    script = SBATCH.read_text().replace("\nset -o pipefail", "\n" + "\n".join(lines), 1)
    Path("job.sbatch").write_text(script)
    options = [f"--export={export}", "--partition=any", ONE_GPU]
    assert slurm.wait(slurm.submit(*options, "job.sbatch", "--only=sum", "-or.h5"))[0] == 0
    assert list(gpumuster.load("r.h5").ranks.gpu_model) == ["Loaded"]


def test_both_tries_of_a_requeued_job_are_kept(slurm, programs):
    Path("faults").write_text("GPU-n17-0/dot/hang")
    job = slurm.submit(
        *["--partition=any", ONE_GPU, SBATCH, "--only", "sum,dot", "-o", "r.h5"],
        **as_a_module("export FAKE_FAULTS=$(<faults)"),
        **programs,
    )
    wait_until(lambda: log_holds("] dot"))
    Path("faults").write_text("")
    assert slurm.run("scontrol", "requeue", job).returncode == 0
    wait_until(lambda: slurm.run("squeue", "-hj", job, "-o", "%T").stdout == "PENDING\n", pause=0.2)
    # Slurm would hold it back for two minutes.
    assert slurm.run("scontrol", "update", f"JobId={job}", "StartTime=now+2").returncode == 0
    status, log = slurm.wait(job)
    assert (status, "try 1:" in log, "try 2:" in log) == (0, True, True)
    assert [gpumuster.load(name).complete for name in ("r-try1.h5", "r.h5")] == [False, True]


def remove_the_folder():
    shutil.rmtree("out")


def let_no_later_save_succeed():
    Path(shutil.copy("out/r.h5", "out/copy")).replace("out/r.h5")


@pytest.mark.parametrize("mishap", [remove_the_folder, let_no_later_save_succeed])
def test_findings_reach_the_log_whatever_happens_to_the_file(slurm, programs, mishap):
    Path("out").mkdir()
    job = slurm.submit(
        *["--partition=any", ONE_GPU, SBATCH, "--only", "sum", "-o", "out/r.h5"],
        FAKE_FAULTS="GPU-n17-0/sum/wrong",
        FAKE_PAUSE="0.4",
        **programs,
    )
    wait_until(Path("out/r.h5").exists)
    mishap()
    status, log = slurm.wait(job)
    assert (status, "there is no verdict" in log) == (1, True)
    assert "wrong: rank 0 on n17 GPU 0 at 0000:00:00.0 (GPU-n17-0)" in log


def test_a_prolog_drains_a_node_that_lost_a_gpu(slurm, programs):
    def state():
        return slurm.run("sinfo", "-p", "all", "-hn", "n3", "-o", "%T").stdout.strip()

    Path("bin/logger").symlink_to("/bin/true")
    settings = f"GPUMUSTER_BIN={programs['GPUMUSTER_BIN']} GPUS_OF_n3=3 ASAN_OPTIONS=detect_leaks=0"
    write_program("prolog", f"#!/bin/sh\n{settings} exec {TOP}/jobs/health-check.sh\n")
    assert slurm.run("srun", "--nodelist=n3", "--gres=gpu:2", "true").returncode == 0
    slurm.submit("--nodelist=n3", "--gres=gpu:4", "--no-requeue", "--wrap=true")
    wait_until(lambda: state() == "drained", pause=0.2)

    Path("prolog").unlink()
    assert slurm.run("scontrol", "update", "NodeName=n3", "State=resume").returncode == 0
    wait_until(lambda: state() == "idle", pause=0.2)


def test_the_command_measures_an_allocation_and_its_interactive_shell(slurm, programs):
    job = [JOB, "--only", "sum", "--force", "-o", "r.h5"]
    allocation = ["salloc", "--nodes=2", "--exclusive", "--gpus-per-node=4"]
    for shell in ([], ["srun", "--nodes=1", "--ntasks=1"]):
        result = slurm.run(*allocation, *shell, *job, **programs)
        assert (result.returncode, ranks_by_node()) == (0, {"n1": 4, "n2": 4})
    result = slurm.run(*allocation, "srun", *job, **programs)
    assert (result.returncode, "run it without srun" in result.stderr) == (2, True)


@pytest.mark.parametrize("mpi", ["the site's", "PyPI's"])
def test_the_wheel_runs_on_two_nodes_by_pmix(slurm, wheel_prefix, mpi):
    script = wheel_prefix / "share/gpumuster/jobs/gpumuster.sbatch"
    settings = {"LD_LIBRARY_PATH": f"{wheel_prefix}/lib"} if mpi == "PyPI's" else {}
    job = slurm.submit(
        *["--nodes=2", "--ntasks-per-node=1", script, "--device", "cpu", "--suite", "quick"],
        *["--only", "sum,link", "-o", "r.h5"],
        GPUMUSTER_BIN=f"{wheel_prefix}/bin",
        **settings,
    )
    status, log = slurm.wait(job)
    assert (status, "mpirun" in log) == (0, False)
    results = gpumuster.load("r.h5")
    assert (list(results.ranks.node), set(results.results.status)) == (["n1", "n2"], {"ok"})
    assert mpi == "the site's" or "v5." in results.attrs["mpi_version"]
