"""Results and verdicts for people and for other programs."""
