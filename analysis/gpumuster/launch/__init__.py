"""Starts the ranks of one job, and the jobs of a sweep."""
