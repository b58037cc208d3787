"""What the analysis says of input that it cannot use."""

OUT_OF_MEMORY = "out of memory; raise the limit (ulimit -v, or Slurm's --mem) or use a larger node"


class InputError(ValueError):
    """Wrong input. The message names the cause and the cure."""
