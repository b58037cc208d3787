"""Tells which tools wrote some files, and joins all that they say into one run."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import h5py

from gpumuster.file.errors import InputError
from gpumuster.file.merge import load_all, merge
from gpumuster.file.results import Run
from gpumuster.file.tools import ibstat, nccl_tests, nvbandwidth, nvidia_smi, nvlink_status
from gpumuster.file.tools.lines import streams_in
from gpumuster.file.tools.record import Output, Record, Stated

# nvidia-smi comes first, since it knows most about a GPU.
READERS = (nvidia_smi, nvlink_status, nccl_tests, nvbandwidth)


def load_any(paths: Sequence[Path], stated: Stated) -> tuple[Run, set[str]]:
    """As `load_all`, for other tools' outputs too. Also gives the nodes that nothing has named."""
    own = [path for path in paths if path.is_file() and _is_results_file(path)]
    if not (others := list(dict.fromkeys(path for path in paths if path not in own))):
        if stated != Stated():
            raise InputError(
                "a results file describes its own machine; leave out the flags for that"
            )
        return load_all(paths), set()
    record = _record_of(others, stated)
    run = merge([load_all(own), record.run()], ["results", "tools"]) if own else record.run()
    return run, record.unnamed_nodes


def _is_results_file(path: Path) -> bool:
    try:
        return bool(h5py.is_hdf5(path))
    except OSError:
        return False


def _outputs_in(path: Path, name: str, stated: Stated) -> Iterator[Output]:
    streams = streams_in(path)
    tasks = sum(label.startswith("task ") for label in streams)
    for label, lines in streams.items():
        if label and not label.startswith("task "):
            yield Output(str(path), lines, label, True)
        elif tasks > 1 and any(nvidia_smi.is_in(line) or ibstat.is_in(line) for line in lines):
            yield Output(str(path), lines, f"{name} {label}".strip(), False)
        else:
            yield Output(str(path), lines, stated.host or name, bool(stated.host))


def _record_of(paths: list[Path], stated: Stated) -> Record:
    names = Counter(path.name for path in paths)
    of_reader = defaultdict(list)
    for path in paths:
        name = "stdin" if str(path) == "-" else path.name if names[path.name] == 1 else str(path)
        found = [
            (reader, output)
            for output in _outputs_in(path, name, stated)
            for reader in (*READERS, ibstat)
            if any(map(reader.is_in, output.lines))
        ]
        if not found:
            raise InputError(
                f"{path} is not an HDF5 file that `gpumuster run` wrote, nor the text of "
                "nccl-tests, nvbandwidth, nvidia-smi -q [-x], nvidia-smi nvlink -s or ibstat"
            )
        for reader, output in found:
            of_reader[reader].append(output)
    record = Record(stated)
    for reader in READERS:
        for output in of_reader[reader]:
            reader.read(output, record)
    ports = [port for output in of_reader[ibstat] for port in ibstat.ports_in(output, record)]
    totals = ibstat.enter(ports, record)
    for rank in record.rows["ranks"]:
        rank["host_path_bandwidth"] = 1e9 * stated.pcie_gb_s
        if stated.network_gbit_s > 0:
            rank["network_rate"] = ibstat.GBIT * stated.network_gbit_s
        elif totals:
            # One node's ibstat speaks for the others.
            rank.setdefault("network_rate", totals.get(rank["node"], max(totals.values())))
    return record
