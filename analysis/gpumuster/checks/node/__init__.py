"""Checks that hold a part against what it is built to do, and so need no other node."""
