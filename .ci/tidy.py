"""python tidy.py CLANG_TIDY BUILD [FILE...], from the top of the checkout.

Runs clang-tidy on those files, or on all. A target's C++ files are read together, as the quick
start compiles them, since most of the time goes into the headers that they share. They are passed
over if they have passed before with the same tool, settings, flags and bytes.
"""

import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

TOP = str(Path.cwd())
# Outside the checkout, so that a fresh clone finds it.
PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "gpumuster/tidy")
# These see only the main file, so a file with such a declaration is also read by itself.
MAIN_FILE_CHECKS = "--checks=-*,misc-unused-alias-decls,misc-unused-using-decls"
DECLARATION = re.compile(r"\busing [\w:]+;|\bnamespace \w+ =")


def portable(text: str) -> str:
    return text.replace(f"{TOP}/", "./").replace(TOP, ".")


@cache
def digest_of(path: str) -> str:
    try:
        return hashlib.sha256(Path(path).read_bytes()).hexdigest()
    except OSError:
        return ""


def options_for(files: list[str], build: str) -> list[str]:
    """For the last of the files, which takes the others in."""
    if files[-1].endswith(".cpp"):
        extra = ["-Wno-unknown-warning-option", "-Wno-error"]
        if paths := [os.path.relpath(file, build) for file in files[:-1]]:
            others = Path(build, files[-1].replace("/", "-") + ".others.hpp").resolve()
            others.write_text("".join(f'#include "{path}"  // NOLINT\n' for path in paths))
            extra.append(f"-include{others}")
        return ["-p", build, *(f"--extra-arg={argument}" for argument in extra)]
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

    flags = {entry["file"]: entry["command"] for entry in commands}
    groups = defaultdict(list)
    for file in listed:
        # Before the tool reads it, in case it is being edited.
        digest_of(f"./{file}")
        # What is left names the target, and holds its flags.
        common = re.sub(r"(?<=\.dir)/\S+\.o -c \S+", "", flags.get(f"{TOP}/{file}", file))
        groups[common if file.endswith(".cpp") else file].append(file)

    def check_group(common: str) -> list[str]:
        group, settings = groups[common], str([*tool, common])
        together = check(group[-1], tidy, options_for(group, build), settings)

        def outcome_of(file: str) -> str:
            if file == group[-1] or not DECLARATION.search(Path(file).read_text()):
                return together
            alone = check(file, tidy, [MAIN_FILE_CHECKS, *options_for([file], build)], settings)
            return alone if alone == "failed" else together

        return [outcome_of(file) for file in group]

    largest_first = sorted(groups, key=lambda common: -len(groups[common]))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        outcomes = [outcome for some in pool.map(check_group, largest_first) for outcome in some]
    counts = (f"{outcomes.count(word)} {word}" for word in ("unchanged", "passed", "failed"))
    print("clang-tidy, by files:", ", ".join(counts))
    return int("failed" in outcomes)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
