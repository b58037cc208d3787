"""Reads gpumuster results files, and judges the GPUs in them."""

from gpumuster.judge import judge
from gpumuster.outliers import Limits
from gpumuster.results import InputError, Run, load
from gpumuster.verdict import Finding, Verdict, verdict

__version__ = "1.0.0"
__all__ = ["Finding", "InputError", "Limits", "Run", "Verdict", "judge", "load", "verdict"]
