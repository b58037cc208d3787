"""From the checks' outcomes to findings, for one run and for several over time."""
