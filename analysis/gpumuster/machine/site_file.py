"""Reads the site file. src/site/site_file.cpp does the same."""

from __future__ import annotations

import difflib
import os
import re
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from datetime import date, datetime
from typing import Any

from gpumuster.file.errors import InputError
from gpumuster.machine.host_lists import MOST_NODES, size_of
from gpumuster.machine.rules import CAUSES, RULES
from gpumuster.machine.site import Expectation, Nodes, Site, Waiver

MOST_BYTES = 1 << 20
NAME = r"(?:[\w.*?-]|\[\d{1,9}(?:-\d{1,9})?(?:,\d{1,9}(?:-\d{1,9})?)*\])+"
EXAMPLES = {"pattern": '"580.*"', "count": "8", "number": "400"}

Table = Mapping[str, Any]


def load_site(path: str | os.PathLike[str]) -> Site:
    """Raises `InputError` for a file that is not right in every key."""
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    try:
        with open(path, "rb") as file:
            data = file.read(MOST_BYTES + 1)
        if len(data) > MOST_BYTES:
            raise InputError("it has over 1 MiB; name nodes in ranges, such as n[1-32]")
        return _site_of(tomllib.loads(data.decode("utf-8-sig")))
    except OSError as error:
        raise InputError(
            f"cannot read the site file {path}: {error.strerror}; correct --site or GPUMUSTER_SITE"
        ) from error
    except (UnicodeError, RecursionError, tomllib.TOMLDecodeError) as error:
        raise InputError(
            f"{path} is not TOML ({error}); save it as UTF-8, with text in straight quotes"
        ) from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _check_among(word: str, known: Collection[str], what: str) -> None:
    if word not in known:
        (nearest,) = difflib.get_close_matches(word[:100].lower(), known, 1, 0)
        raise InputError(f"'{word}' is no {what}; the nearest is '{nearest}'")


def _tables(document: Table, name: str, keys: Collection[str]) -> Iterator[tuple[str, Table]]:
    tables = document.get(name, [])
    for number, table in enumerate(tables if isinstance(tables, list) else [tables], 1):
        if not isinstance(table, dict):
            raise InputError(f"write {name} as a line [[{name}]], with its keys below it")
        for key in table:
            _check_among(key, ["nodes", *keys], f"key of [[{name}]]")
        yield f"[[{name}]] number {number}", table


def _site_of(document: Table) -> Site:
    for name in document:
        _check_among(name, ["expect", "waive"], "table of a site file")
    expectations: dict[str, Expectation] = {}
    room = _Room()
    for number, (where, table) in enumerate(_tables(document, "expect", RULES["clauses"]), 1):
        nodes = _nodes(where, table, room)
        for key in (key for key in RULES["clauses"] if key in table):
            name = f"site.{key}" + f".{number}" * (f"site.{key}" in expectations)
            expectations[name] = Expectation(name, key, _wanted(where, key, table[key]), nodes)
    waivers = [
        _waiver(where, table, _nodes(where, table, room))
        for where, table in _tables(document, "waive", ["cause", "until", "reason"])
    ]
    return Site(tuple(expectations.values()), tuple(waivers))


def _texts(value: Any) -> tuple[str, ...]:
    """Empty unless it is a text or a list of them."""
    values = value if isinstance(value, list) else [value]
    is_text = all(isinstance(each, str) and each.strip() for each in values)
    return tuple(each.strip() for each in values) if is_text else ()


def _wanted(where: str, key: str, value: Any) -> float | tuple[str, ...]:
    kind = RULES["clauses"][key]["type"]
    if kind == "pattern":
        if patterns := _texts(value):
            return patterns
    elif type(value) in (int, float) and 0 < value < 1e9 and (kind == "number" or value % 1 == 0):
        return float(value)
    what = "text in quotes" if kind == "pattern" else f"a {kind} above 0 without quotes"
    raise InputError(f"{key} in {where} must be {what}, such as {EXAMPLES[kind]}")


class _Room:
    """Counts the names of all host lists before they are made."""

    def __init__(self) -> None:
        self._left = MOST_NODES

    def take(self, pattern: str) -> None:
        self._left -= size_of(pattern)
        if self._left < 0:
            raise InputError(f"it names over {MOST_NODES:,} nodes; use a pattern, such as 'n*'")


def _nodes(where: str, table: Table, room: _Room) -> Nodes:
    if "nodes" not in table:
        return Nodes()
    # It takes longer to import than most verdicts take to print.
    from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet, NodeSetException

    listed = re.sub(r"[\s,]+", ",", ",".join(_texts(table["nodes"]))).strip(",")
    parts = re.findall(NAME, listed, re.ASCII)
    if parts and ",".join(parts) == listed:
        for part in parts:
            room.take(part)
        with suppress(NodeSetException):
            names = {name for part in parts for name in NodeSet(part, resolver=RESOLVER_NOGROUP)}
            patterns = {name for name in names if "*" in name or "?" in name}
            return Nodes(listed, frozenset(names - patterns), tuple(patterns))
    raise InputError(f'nodes in {where} must be a host list in quotes, such as "n[1-4,7]" or "n*"')


def _waiver(where: str, table: Table, nodes: Nodes) -> Waiver:
    for key in ("cause", "reason"):
        if not isinstance(table.get(key), str) or not table[key].strip():
            raise InputError(f"{where} needs a {key}, as text in quotes")
    cause = table["cause"].strip()
    _check_among(cause, {each.name for each in CAUSES.values()}, "cause of a finding")
    until = table.get("until")
    if isinstance(until, str) and re.fullmatch(r"\d{4}-\d\d-\d\d", until):
        with suppress(ValueError):
            until = date.fromisoformat(until)
    if not isinstance(until, date):
        raise InputError(f"{where} needs its last day, such as until = 2030-03-01")
    last_day = until.date() if isinstance(until, datetime) else until
    return Waiver(cause, nodes, last_day, table["reason"].strip())
