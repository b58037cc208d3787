"""Finds damage in the text of a file. HDF5 keeps that in heaps, which have no checksum."""

from __future__ import annotations

import io
import os
import struct
import zlib
from collections.abc import Iterable
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

HEAP = b"GCOL\x01\0\0\0"
HEADER = struct.Struct("<H6xQ")


def checksum_of(dataset: h5py.h5d.DatasetID, texts: Iterable[bytes]) -> int:
    """Of a column in one chunk: its references to the heap in the high half, and its texts."""
    _, references = dataset.read_direct_chunk((0,))
    return zlib.adler32(references) << 32 | zlib.adler32(b"\0".join([*texts, b""]))


def check_text(dataset: h5py.h5d.DatasetID, texts: NDArray[Any], name: str) -> None:
    if not h5py.h5a.exists(dataset, b"checksum") or dataset.get_offset() is not None:
        return
    stored = np.zeros((), np.uint64)
    h5py.h5a.open(dataset, b"checksum").read(stored)
    # A program that has edited the column has given it other references.
    if 0 < int(stored) ^ checksum_of(dataset, texts.tolist()) < 1 << 32:
        raise ValueError(f"the text of {name} does not match its checksum")


class CheckedFile(io.FileIO):
    """Refuses a heap with a zeroed block in it, on which HDF5 would loop for ever."""

    def readinto(self, buffer: Any) -> int:
        count = super().readinto(buffer) or 0
        if count >= HEADER.size and (start := bytes(memoryview(buffer)[:16])).startswith(HEAP):
            size = min(HEADER.unpack(start)[1], os.fstat(self.fileno()).st_size)
            here = self.tell()
            self.seek(here - count)
            heap = self.read(size)
            self.seek(here)
            _check_heap(heap)
        return count


def _check_heap(heap: bytes) -> None:
    # Most heaps are full, and have no such run of zeros.
    if bytes(2 * HEADER.size) not in heap and not heap.endswith(bytes(HEADER.size)):
        return
    place = HEADER.size
    while place + HEADER.size <= len(heap):
        number, size = HEADER.unpack_from(heap, place)
        # Number 0 is the free space, whose size includes its header.
        if number == 0 and size < HEADER.size:
            raise ValueError("a heap of its text has a block of zeros")
        place += HEADER.size + -(-size // 8) * 8 if number else size
