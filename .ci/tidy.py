"""python tidy.py CLANG_TIDY BUILD [FILE...], from the top of the checkout.

Runs clang-tidy on those files, or on all. A file is passed over if it has passed before with the
same tool, settings and flags, and with the same bytes in it and in all that it includes.
"""

import hashlib
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

TOP = str(Path.cwd())
# Outside the checkout, so that a fresh clone finds it.
PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "gpumuster/tidy")


def portable(text: str) -> str:
    return text.replace(f"{TOP}/", "./").replace(TOP, ".")


@cache
def digest_of(path: str) -> str:
    try:
        return hashlib.sha256(Path(path).read_bytes()).hexdigest()
    except OSError:
        return ""


def options_for(file: str, build: str) -> list[str]:
    if file.endswith(".cpp"):
        return ["-p", build, "--extra-arg=-Wno-unknown-warning-option", "--extra-arg=-Wno-error"]
    # clang cannot read nvcc's command lines, so CUDA files get their own.
    toolkit = Path(shutil.which("nvcc") or "").resolve().parents[1]
    return [
        *["--", "-x", "cuda", "--cuda-host-only", f"--cuda-path={toolkit}", "-nocudalib"],
        *["-Wno-unknown-cuda-version", "-std=c++17", "-I.", "-Ikernels/include"],
        *["-isystem", f"{toolkit}/include/cccl"],
    ]


def check(file: str, tidy: str, options: list[str], settings: str) -> str:
    """One of "unchanged", "passed" and "failed"."""
    key = portable(json.dumps([file, options, settings]))
    record = PASSED / hashlib.sha256(key.encode()).hexdigest()
    inputs = json.loads(record.read_text()) if record.exists() else {}
    if inputs and all(digest_of(path) == digest for path, digest in inputs.items()):
        return "unchanged"
    # Before the tool reads it, in case it is being edited.
    digest_of(f"./{file}")
    with tempfile.TemporaryDirectory(dir=PASSED) as folder:
        rule = Path(folder, "rule")
        command = [tidy, "--quiet", f"--extra-arg=-Wp,-MD,{rule}", file, *options]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode != 0:
            print(result.stdout + result.stderr, flush=True)
            return "failed"
        _, *paths = shlex.split(portable(rule.read_text().replace("\\\n", " ")))
        rule.write_text(json.dumps({path: digest_of(path) for path in paths}))
        rule.replace(record)
    return "passed"


def main(tidy: str, build: str, *files: str) -> int:
    listed = files or subprocess.getoutput("git ls-files '*.cpp' '*.cu'").splitlines()
    commands = json.loads(Path(build, "compile_commands.json").read_text())
    tool = [subprocess.getoutput(f"{shlex.quote(tidy)} --version"), digest_of(".clang-tidy")]
    PASSED.mkdir(parents=True, exist_ok=True)

    def check_one(file: str) -> str:
        flags = [entry["command"] for entry in commands if entry["file"] == f"{TOP}/{file}"]
        return check(file, tidy, options_for(file, build), str([*tool, *flags]))

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        outcomes = list(pool.map(check_one, listed))
    counts = (f"{outcomes.count(word)} {word}" for word in ("unchanged", "passed", "failed"))
    print("clang-tidy, by files:", ", ".join(counts))
    return int("failed" in outcomes)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
