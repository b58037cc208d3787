"""A table in words, which a terminal and a page show alike."""

from __future__ import annotations

from dataclasses import dataclass

from gpumuster import text


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[str]]
    # An "l" or an "r" for each column, or a "w" for one at the left whose text a page may wrap.
    alignment: str
    # How many more rows there are than these.
    left_out: int = 0

    def lines(self) -> list[str]:
        return text.table(self.header, self.rows, self.alignment).splitlines()
