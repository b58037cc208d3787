"""Checks of the work between GPUs: collectives, and copies between the GPUs of a node."""
