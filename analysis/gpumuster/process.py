"""What the command must settle before its libraries are loaded."""

import os
import sys

LEAST_ADDRESS_SPACE = 1 << 27


def is_command() -> bool:
    """False where another program has imported the package."""
    is_module = sys.orig_argv[1:3] == ["-m", "gpumuster"]
    return is_module or os.path.basename(sys.argv[0]) in ("gpumuster-analyze", "gpumuster-job")


def make_room_for_numpy() -> None:
    """Its OpenBLAS exits with 1, which means a finding, where a limit refuses it memory."""
    # Windows has no such module, and can still import the package.
    import resource

    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    _, most = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (most, most))
    if 0 <= most < LEAST_ADDRESS_SPACE:
        raise MemoryError("ulimit -v is too low")
