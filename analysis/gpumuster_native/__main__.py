"""The wheel's `gpumuster` command."""

import os
import sys
from pathlib import Path

from gpumuster_native.libraries import with_libraries_for


def main() -> None:
    program = Path(__file__).with_name("bin") / "gpumuster"
    arguments = [str(program), *sys.argv[1:]]
    # The HDF5 inside would load filters from the folder where the wheel was built.
    os.environ.setdefault("HDF5_PLUGIN_PATH", "/usr/local/hdf5/lib/plugin")
    os.environ.setdefault(
        "GPUMUSTER_ANALYZE", str(Path(sys.argv[0]).with_name("gpumuster-analyze"))
    )
    try:
        os.execve(program, arguments, with_libraries_for(program, os.environ))
    except OSError as error:
        print(f"gpumuster: {error}; install the wheel again", file=sys.stderr)
        # Python's own status for an error is 1, which would mean a finding.
        sys.exit(2)
