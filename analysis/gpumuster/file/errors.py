"""What the analysis says of input that it cannot use."""

OUT_OF_MEMORY = "out of memory; raise the limit (ulimit -v, or Slurm's --mem) or use a larger node"


class InputError(ValueError):
    """Wrong input. The message names the cause and the cure."""


class UnlikeBaselineError(InputError):
    def __str__(self) -> str:
        return (
            "the baseline has no GPU of this run's models in any of its cases; "
            "give a run of the same model, suite and options, made without --share-gpu"
        )
