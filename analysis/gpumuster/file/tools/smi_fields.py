"""The fields of each GPU in the output of `nvidia-smi -q`, as text or as XML."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.etree import ElementTree

from gpumuster.file.errors import InputError
from gpumuster.file.tools.record import Output, pci_address

ADDRESS = r"[0-9A-Fa-f]{4,8}:[0-9A-Fa-f]{2}:[0-9A-Fa-f]{2}\.\d"
GPU = re.compile(rf"GPU ({ADDRESS})$")
# They have only names, which nvidia-smi does not escape, and long lists.
UNUSED = re.compile(r"<(/?)(?:processes|accounted_processes|supported_clocks)>")
KINDS_OF_COUNT = ("volatile", "aggregate")


@dataclass
class Dump:
    """A field's key is in lower case and without spaces or underscores, as "linkwidth/max" and
    "/max". The counts of ECC errors have their kind first, as "volatile/singlebit/total"."""

    fields: dict[str, str] = field(default_factory=dict)
    gpus: list[tuple[str, dict[str, str]]] = field(default_factory=list)


def _key(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


def _enter(fields: dict[str, str], headings: list[str], name: str, value: str) -> None:
    fields.setdefault(f"/{name}", value)
    fields.setdefault("/".join([*headings, name]), value)


def text_dumps(output: Output) -> list[Dump]:
    """A paste may have lost its indentation, so a field belongs to the last heading above it."""
    dumps = [Dump()]
    fields = dumps[0].fields
    headings: list[str] = []
    for line in output.lines:
        name, colon, value = line.partition(" : ")
        if "NVSMI LOG" in line:
            dumps.append(Dump())
            fields, headings = dumps[-1].fields, []
        elif found := GPU.match(line):
            fields, headings = {}, []
            dumps[-1].gpus.append((pci_address(found[1]), fields))
        elif colon:
            _enter(fields, headings, _key(name), value.strip())
        elif headings and headings[0] in KINDS_OF_COUNT and line.endswith(" Bit"):
            headings = [headings[0], _key(line)]
        else:
            headings = [_key(line)]
            fields.setdefault(f"/{headings[0]}", "")
    dumps = [dump for dump in dumps if dump.gpus or "/attachedgpus" in dump.fields]
    for dump in dumps:
        _check_whole(dump, output)
    return dumps


def _check_whole(dump: Dump, output: Output) -> None:
    if not dump.gpus:
        return
    (_, first), (address, last) = dump.gpus[0], dump.gpus[-1]
    if "/productname" in first:
        is_whole = "/processes" in last or (first is not last and "/processes" not in first)
    else:
        is_whole = len(last) >= len(first)
    if not is_whole:
        raise output.cut_off(f"in the GPU at {address}")


def _leaves(element: ElementTree.Element, depth: int = 0) -> Iterator[tuple[list[str], str, str]]:
    for child in element:
        name = _key(child.tag)
        if len(child) == 0:
            yield [], name, (child.text or "").strip()
        elif depth < 8 and name != "migdevices":
            for headings, leaf, value in _leaves(child, depth + 1):
                is_kept = not headings or name in KINDS_OF_COUNT
                yield [name, *headings] if is_kept else headings, leaf, value


def xml_dumps(output: Output) -> Iterator[Dump]:
    # Without what stands before its root it has no entities, which could grow without bound.
    for part in "\n".join(output.lines).split("<nvidia_smi_log>")[1:]:
        body, end, _ = part.partition("</nvidia_smi_log>")
        if not end:
            raise output.cut_off("before </nvidia_smi_log>")
        pieces = UNUSED.split(body)
        kept = [text for mark, text in zip(["/", *pieces[1::2]], pieces[::2], strict=True) if mark]
        try:
            root = ElementTree.fromstring(f"<log>{''.join(kept)}</log>")
        except ElementTree.ParseError as error:
            raise InputError(f"{output.file} is damaged ({error}); save it again") from error
        dump = Dump({f"/{_key(each.tag)}": each.text or "" for each in root if len(each) == 0})
        for gpu in root.findall("gpu"):
            if re.fullmatch(ADDRESS, address := gpu.get("id", "")):
                fields: dict[str, str] = {}
                for leaf in _leaves(gpu):
                    _enter(fields, *leaf)
                dump.gpus.append((pci_address(address), fields))
        yield dump
