"""The two programs that a job runs."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from gpumuster.launch.job.status import SetUpError


def find_program(name: str) -> Path:
    # Those that were installed along with this command are of its release.
    own_folder = os.path.dirname(sys.argv[0])
    folders = filter(None, [os.environ.get("GPUMUSTER_BIN"), own_folder, *os.get_exec_path()])
    if found := shutil.which(name, path=os.pathsep.join(folders)):
        return Path(found).absolute()
    raise SetUpError(
        f"cannot find {name}; install the wheel, or add the folder of your build to PATH or "
        "GPUMUSTER_BIN"
    )


def answer_of(command: list[str], environment: dict[str, str] | None = None) -> str:
    result = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
    if result.returncode != 0:
        words = os.fsdecode(result.stderr).strip().removeprefix("gpumuster: ")
        raise SetUpError(words or f"{command[0]} ended with status {result.returncode}")
    return os.fsdecode(result.stdout)


def options_of_run(program: Path) -> str:
    text = answer_of([str(program), "run", "--help"])
    # CLI11 writes the heading in capitals from 2.5 on.
    return "Options:" + re.split(r"(?mi)^(?:options|examples):", text)[1].rstrip()
