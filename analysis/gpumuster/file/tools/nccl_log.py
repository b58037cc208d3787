"""Takes NCCL's own messages out of a program's lines, and keeps what they say of its work."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

MESSAGE = re.compile(r":\d{1,9}:\d{1,9} (?:\[-?\d{1,4}\] )?(?:\S{1,200} )?NCCL (?:INFO|WARN|TRACE)")
VERSION = re.compile(r"NCCL version \S+")
# What nccl-tests may have written last, with no space between that and a message's host.
GLUED = re.compile(r"-?\d+|N/A|sum|none")
SETTING = re.compile(r"(NCCL_[A-Z_]{1,40}) set by environment to (\S+?)\.?$")
ADAPTER = re.compile(r"NET/IB ?: \[\d+\] (\S+) .{0,200}?speed=(\d{1,8})")


@dataclass
class NcclLog:
    # As the `path` of a result names them.
    transports: set[str] = field(default_factory=set)
    settings: dict[str, str] = field(default_factory=dict)
    # For each host, its adapters' rates in Mb/s.
    adapters: dict[str, dict[str, int]] = field(default_factory=dict)
    hosts: set[str] = field(default_factory=set)

    def without_message(self, line: str) -> str:
        if "NCCL " not in line:
            return line
        if not (found := MESSAGE.search(line)):
            return VERSION.sub("", line).rstrip()
        before, _, host = line[: found.start()].rpartition(" ")
        known = next((host[cut:] for cut in range(8) if host[cut:] in self.hosts), "")
        glued = GLUED.match(host) if before and not known else None
        kept = host.removesuffix(known) if known else glued[0] if glued else ""
        self._note(host.removeprefix(kept), line[found.end() :])
        return f"{before} {kept}".strip()

    def _note(self, host: str, message: str) -> None:
        if " via " in message:
            way = message.partition(" via ")[2].split("/")
            if way[0] in ("NET", "COLLNET"):
                self.transports.add("/".join(way[:2]) + "/GDRDMA" * ("GDRDMA" in message))
            elif way[0] in ("P2P", "SHM"):
                self.transports.add(way[0] + "/MNNVL" * ("MNNVL" in message))
        elif "NVLS comm " in message:
            self.transports.add("NVLS")
        elif found := SETTING.search(message):
            self.settings[found[1]] = found[2]
        elif found := ADAPTER.search(message):
            self.adapters.setdefault(host, {})[found[1]] = int(found[2])

    @property
    def path(self) -> str:
        """Empty unless the log has its connections, since an excerpt may lack any of them."""
        return " + ".join(sorted(self.transports)) if self.transports - {"NVLS"} else ""
