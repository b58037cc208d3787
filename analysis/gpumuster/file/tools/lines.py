"""A saved or pasted output, as the lines that each of its programs wrote."""

from __future__ import annotations

import gzip
import re
import sys
import zlib
from collections import defaultdict
from pathlib import Path

from gpumuster.file.errors import InputError

MOST_MIB = 64
# Colours, and what a terminal, an editor or a wider encoding leaves between the characters.
NOT_TEXT = re.compile(r"\x1b\[[0-9;?]{0,30}[A-Za-z]|[\x00\ufeff\u200b]")
SPACE = re.compile(r"[\t\xa0\ufffd\u2007\u202f]")
QUOTE_OR_TIME = re.compile(r" *(?:> ?)*(?:\[?\d{4}-\d\d-\d\d[T ][\d:.,+]{8,30}Z?\]? )?")
# That of `srun -l`, and that of `mpirun --tag-output`.
TASK = re.compile(r" *(\d+):(?: |$)|(?:\[[^\]]{1,80}\]){1,2} ?<std(?:out|err)>:")
HOST = re.compile(r"([A-Za-z0-9][\w.-]{0,80}):(?: |$)")
FIRST_LINE = re.compile(r"=+NVSMI LOG|<\?xml|CA '|GPU \d+: |# +nThread|nvbandwidth Version")
# What dshbak and `clush -b` put above a host's lines.
HEADING = re.compile(r"-{10,}\n([A-Za-z0-9][\w.-]{0,80})\n-{10,}")


def _text_of(path: Path) -> str:
    try:
        with (
            open(sys.stdin.fileno(), "rb", closefd=False)
            if str(path) == "-"
            else (gzip.open if path.suffix == ".gz" else open)(path, "rb")
        ) as file:
            data = file.read((MOST_MIB << 20) + 1)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is cut off or damaged ({error}); copy it again") from error
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if len(data) > MOST_MIB << 20:
        raise InputError(
            f"{path} is not an HDF5 file, and too large for another tool's output (over {MOST_MIB} "
            "MiB); leave out other lines, as with grep -v 'NCCL INFO'"
        )
    return SPACE.sub(" ", NOT_TEXT.sub("", bytes(data).decode(errors="replace")))


def streams_in(path: Path) -> dict[str, list[str]]:
    """By the host that pdsh has named, or as "task 3", or under "" where no line says whose it is.
    The lines have no space at either end."""
    lines = [
        line[found.end() if (found := QUOTE_OR_TIME.match(line)) else 0 :].strip()
        for line in _text_of(path).splitlines()
    ]
    hosts = {
        found[1]
        for line in lines
        if (found := HOST.match(line)) and FIRST_LINE.match(line[found.end() :].lstrip())
    }
    streams: dict[str, list[str]] = defaultdict(list)
    above = ""
    for number, line in enumerate(lines):
        if line.startswith("-----") and (
            found := HEADING.fullmatch("\n".join(lines[number : number + 3]))
        ):
            above = found[1]
        if found := TASK.match(line):
            label = f"task {found[1] or found[0].partition('<')[0]}"
        elif (found := HOST.match(line)) and found[1] in hosts:
            label = found[1]
        else:
            found, label = None, above
        if own := line[found.end() if found else 0 :].lstrip():
            streams[label].append(own)
    return streams
