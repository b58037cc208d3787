"""How a job ends."""

from enum import IntEnum


class Status(IntEnum):
    OK = 0
    SET_UP = 2
    CUT_SHORT = 3
    # Python itself exits with 1 when it fails, so this becomes a 1 only at the very end.
    FINDING = 10


class SetUpError(Exception):
    """The message names the cause and the cure, and blames no hardware."""
