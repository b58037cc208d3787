"""gpumuster-job for the scripts in jobs/, which can then tell a finding from Python's own 1."""

import sys

from gpumuster.launch.job.command import run_job

sys.exit(run_job(sys.argv[1:]))
