"""Reads many small files on several cores, since HDF5 takes longer to open them than to read."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TypeVar

from gpumuster.file.errors import InputError

# Fewer do not repay the start of a process.
FEWEST_FILES = 32
# More would wait for the process that joins what they read.
MOST_READERS = 3

Read = TypeVar("Read")


@contextmanager
def reading_ahead(read: Callable[[Path], Read], paths: Sequence[Path]) -> Iterator[Iterator[Read]]:
    """Gives `map(read, paths)`, with only a few results held at a time."""
    if len(paths) < FEWEST_FILES:
        yield map(read, paths)
        return
    readers = min(MOST_READERS, os.cpu_count() or 1)
    with ProcessPoolExecutor(readers, initializer=_end_with_parent) as pool:
        submitted = (pool.submit(read, path) for path in paths)
        # The readers start here, so that they inherit no file that the caller goes on to open.
        ahead = deque(islice(submitted, 2 * readers))

        def in_order() -> Iterator[Read]:
            while ahead:
                ahead.extend(islice(submitted, 1))
                yield ahead.popleft().result()

        try:
            yield in_order()
        except BrokenExecutor as error:
            raise InputError(
                "a process that read the files was killed; give the command more memory"
            ) from error


def _end_with_parent() -> None:
    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=wait, daemon=True).start()
