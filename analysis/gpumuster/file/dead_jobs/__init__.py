"""Reads what a training job has left: its logs, its dumps and the kernel logs of its nodes."""
