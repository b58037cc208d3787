"""Checks that hold a part against its peers, in the run or in a baseline."""
