"""CI's clang-tidy passes over a file only while nothing that bears on it has changed."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from launching import TOP, run

TIDY = "clang-tidy-22"
pytestmark = pytest.mark.skipif(not shutil.which(TIDY), reason=f"needs {TIDY}")
FILES = {
    ".clang-tidy": "{Checks: '-*,modernize-use-nullptr', WarningsAsErrors: '*'}",
    "a.hpp": "using Number = long;\n",
    "a.cpp": '#include "a.hpp"\nNumber zero = 0;\n#ifdef MORE\nint* none = 0;\n#endif\n',
    "flags": "",
}


def tidy(checkout, changes):
    top = Path(checkout).absolute()
    top.mkdir(exist_ok=True)
    for name, text in (FILES | changes).items():
        (top / name).write_text(text)
    command = f"c++ {changes.get('flags', '')} -c {top}/a.cpp"
    entry = {"directory": str(top), "file": f"{top}/a.cpp", "command": command}
    (top / "compile_commands.json").write_text(json.dumps([entry]))
    env = {"XDG_CACHE_HOME": f"{os.getcwd()}/cache"}
    return run(sys.executable, TOP / ".ci/tidy.py", TIDY, ".", "a.cpp", cwd=top, env=env)


@pytest.mark.parametrize(
    "changes",
    [
        {"a.cpp": "int* none = 0;\n"},
        {"a.hpp": "using Number = long*;\n"},
        {"flags": "-DMORE"},
        {".clang-tidy": "{Checks: '-*,cppcoreguidelines-avoid-*', WarningsAsErrors: '*'}"},
    ],
    ids=lambda changes: next(iter(changes)),
)
def test_a_change_is_checked_until_it_passes(changes):
    assert "1 passed" in tidy("first", {}).stdout
    assert "1 unchanged" in tidy("clone", {}).stdout
    assert [tidy("clone", changes).returncode for _ in range(2)] == [1, 1]
