"""Reads the output of other tools into the tables of a run."""
