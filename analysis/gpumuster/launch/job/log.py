"""The job's log. One that is full or closed changes no exit status."""

import os
from contextlib import suppress


def write(text: bytes, descriptor: int = 1) -> None:
    with suppress(OSError):
        while text:
            text = text[os.write(descriptor, text) :]


def say(line: str) -> None:
    write(os.fsencode(f"{line}\n"))


def complain(message: str) -> None:
    write(os.fsencode(f"gpumuster: {message}\n"), 2)
