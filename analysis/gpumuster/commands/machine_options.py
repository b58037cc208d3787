"""The flags that say what another tool's output leaves out."""

from __future__ import annotations

import click

from gpumuster.commands.common import Command
from gpumuster.file.tools.nccl_tests import COLLECTIVES, MOST_GPUS, collective_in


def collective(name: str) -> str:
    if not collective_in(name):
        raise ValueError(f"'{name}' is none of {', '.join(COLLECTIVES.values())}")
    return collective_in(name)


COUNT = click.IntRange(1, MOST_GPUS)
RATE = click.FloatRange(0, 1e6, min_open=True)
FLAGS = {
    "--host": (str, "NAME", "the node that it is of"),
    "--gpu-model": (str, "NAME", "the GPUs' model, such as H100 or 'A100 PCIe'"),
    "--nodes": (COUNT, "N", "how many nodes ran it"),
    "--gpus-per-node": (COUNT, "N", "how many GPUs each has"),
    "--nvlink-domains": (COUNT, "N", "how many NVLink racks the nodes are in"),
    "--network-gbit-s": (RATE, "RATE", "the rate of one node's ports together, such as 3200"),
    "--pcie-gb-s": (RATE, "RATE", "the line rate of a GPU's PCIe path, such as 15.8"),
    "--collective": (collective, "NAME", "what nccl-tests ran, such as all-to-all"),
    "--algorithm": (str, "NAME", "what NCCL_ALGO was set to, such as ring"),
}


def machine_options(command: Command) -> Command:
    """The command gets them under the names of `Stated`, and None for one that is not given."""
    for flag, (kind, metavar, about) in reversed(FLAGS.items()):
        about = f"For another tool's output: {about}."
        command = click.option(flag, type=kind, metavar=metavar, help=about)(command)
    return command
