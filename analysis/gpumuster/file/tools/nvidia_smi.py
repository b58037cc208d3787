"""What `nvidia-smi -q` says of each GPU, as src/evidence/driver/ would have observed it."""

from __future__ import annotations

import math
import re
from itertools import chain

from gpumuster.file.errors import InputError
from gpumuster.file.tools.record import Output, Record, Row, pci_address
from gpumuster.file.tools.smi_fields import ADDRESS, GPU, Dump, text_dumps, xml_dumps

TOOL = "nvidia-smi"
LOST = re.compile(rf"Unable to determine the device handle for GPU ?(?:\d+: )?({ADDRESS}): (.*)")
POWER = ("gpupowerreadings", "powerreadings")
# Each cause with its field, and NVML's bit.
CLOCK_REASONS = {
    "power-brake": ("hwpowerbrakeslowdown", 0x80),
    "thermal": ("hwthermalslowdown", 0x40),
    "thermal-cap": ("swthermalslowdown", 0x20),
    "hardware-slowdown": ("hwslowdown", 0x08),
    "clock-limit": ("applicationsclockssetting", 0x02),
}
RECOVERY_ACTIONS = {
    "none": ("none", ""),
    "reset": ("reset", "reset-required"),
    "reboot": ("reboot", "reboot-required"),
    "drain p2p": ("drain-p2p", "peer-traffic-stopped"),
    "drain and reset": ("drain-and-reset", "reset-required"),
    "recover imex domain": ("recover-imex", "imex-domain"),
}
FABRIC_FAULTS = ("routerecoveryinprogress", "routeunhealthy", "accesstimeoutrecovery")
# What HBM is rated for.
MEMORY_LIMIT_C = 95


def is_in(line: str) -> bool:
    return (
        "NVSMI LOG" in line
        or "<nvidia_smi_log>" in line
        or bool(GPU.match(line) or LOST.match(line))
    )


class Fields:
    def __init__(self, fields: dict[str, str]) -> None:
        self.all = fields

    def text(self, *keys: str) -> str:
        """Of the first key that has a value. Empty for none."""
        values = (self.all.get(key, "") for key in keys)
        unknown = ("N/A", "Requested func", "Unknown", "ERR!", "GPU requires", "[", "Insufficient")
        return next((value for value in values if value and not value.startswith(unknown)), "")

    def number(self, *keys: str) -> float:
        found = re.match(r"\d{1,20}(\.\d+)?", self.text(*keys))
        return float(found[0]) if found else math.nan

    def flag(self, *keys: str) -> float:
        return {"Yes": 1, "No": 0}.get(self.text(*keys), math.nan)

    def errors(self, kind: str, bits: str) -> float:
        """Since the driver was loaded."""
        keys = [key for key in self.all if re.match(f"volatile/[ds]ram{kind}", key)]
        counts = [self.number(key) for key in [*keys, f"volatile/{bits}/total"]]
        return sum(known) if (known := [count for count in counts if count >= 0]) else math.nan


def read(output: Output, record: Record) -> None:
    node = record.node(output.node, output.is_host_named)
    lost = {pci_address(each[1]): each[2] for line in output.lines if (each := LOST.match(line))}
    dumps = list(chain(text_dumps(output), xml_dumps(output)))
    if not lost and not any(dump.gpus for dump in dumps):
        raise output.cut_off("before its first GPU")
    for dump in dumps:
        attached = Fields(dump.fields).number("/attachedgpus")
        # One GPU of several is what `nvidia-smi -i` gives.
        if 1 < len(dump.gpus) < attached and not lost:
            raise output.cut_off(f"after {len(dump.gpus)} of its {attached:.0f} GPUs")
        node["gpus_seen"] = len(dump.gpus)
        if len(dump.gpus) < attached:
            why_not = f"the output has {len(dump.gpus)} of {attached:.0f}"
            number = record.component("node", output.node, output.node)
            record.source(number, "pci-bus", False, why_not=why_not)
        if attached < (expected := record.stated.gpus_per_node):
            message = f"shows {attached:.0f} of the {expected} expected GPUs"
            node |= {"status": "failed", "message": message, "gpus_expected": expected}
        _enter_dump(dump, attached, output, record)
    for address, why in lost.items():
        rank = record.gpu(output.node, TOOL, -1, address)
        record.observe(rank["component"], "gpu-lost", TOOL, detail=why[:200])


def _enter_dump(dump: Dump, attached: float, output: Output, record: Record) -> None:
    for index, (address, own) in enumerate(dump.gpus):
        fields = Fields(own)
        uuid = fields.text("/gpuuuid", "/uuid")
        rank = record.gpu(
            output.node,
            TOOL,
            index if len(dump.gpus) >= attached else -1,
            address,
            gpu_uuid=uuid if record.is_new(uuid) else "",
            gpu_model=fields.text("/productname"),
            **_description(fields),
            driver=dump.fields.get("/driverversion", "").strip(),
            gpus_in_node=attached,
        )
        if rank.setdefault("stated_uuid", uuid) != uuid and uuid and rank["stated_uuid"]:
            raise InputError(
                f"{output.file} has another GPU at {address} of {output.node} than before; "
                "give each node a file of its own, and no --host"
            )
        _Gpu(fields, rank, record).enter()


def _description(fields: Fields) -> Row:
    is_c2c = fields.text("/gpuc2cmode", "/c2cmode") == "Enabled"
    cluster, clique = fields.text("/clusteruuid").replace("-", ""), fields.text("/cliqueid")
    limits = ("enforcedpowerlimit", "currentpowerlimit", "powerlimit")
    switches = {"Enabled": "on", "Disabled": "off"}
    return {
        "serial": fields.text("/serialnumber", "/serial"),
        "vbios": fields.text("/vbiosversion"),
        "persistence_mode": switches.get(fields.text("/persistencemode"), ""),
        "ecc_mode": switches.get(fields.text("eccmode/current", "/currentecc"), ""),
        "power_limit_w": fields.number(*(f"{part}/{key}" for part in POWER for key in limits)),
        "default_power_limit_w": fields.number(*(f"{part}/defaultpowerlimit" for part in POWER)),
        "host_link": "c2c" if is_c2c else "",
        "pcie_max_width": math.nan if is_c2c else fields.number("linkwidth/max", "/maxlinkwidth"),
        "pcie_max_generation": (
            math.nan if is_c2c else fields.number("pciegeneration/max", "/maxlinkgen")
        ),
        "slot_max_generation": fields.number("pciegeneration/hostmax", "/maxhostlinkgen"),
        "nvlink_domain": f"{cluster}/{clique}" if cluster.strip("0") else "",
        "is_in_slices": fields.text("migmode/current", "/currentmig") == "Enabled",
    }


class _Gpu:
    def __init__(self, fields: Fields, rank: Row, record: Record) -> None:
        self._fields, self._rank, self._record = fields, rank, record

    def _observe(self, cause: str, value: float = math.nan, reference: float = math.nan) -> None:
        self._record.observe(self._rank["component"], cause, TOOL, value=value, reference=reference)

    def _counts(self, source: str, values: dict[str, float]) -> None:
        is_read = any(value >= 0 for value in values.values())
        self._record.source(self._rank["component"], source, is_read)
        for cause, value in values.items():
            if value > 0:
                self._observe(cause, value)

    def enter(self) -> None:
        fields, rank = self._fields, self._rank
        self._counts(
            "ecc",
            {
                "uncorrected-ecc": fields.errors("uncorrectable", "doublebit"),
                "earlier-corrected-ecc": fields.errors("correctable", "singlebit"),
            },
        )
        retiring = ("/pendingpageblacklist", "retiredpages/pending", "/pendingretirement")
        self._counts(
            "remapping",
            {
                "remap-failed": fields.flag("/remappingfailureoccurred", "/remappedrowfailure"),
                "remap-pending": fields.flag("remappedrows/pending", "/remappedrowpending"),
                "retirement-pending": fields.flag(*retiring, "/pendingblacklist"),
            },
        )
        self._counts("sram-threshold", {"sram-threshold": fields.flag("/sramthresholdexceeded")})
        limits = rank.get("power_limit_w", math.nan) + rank.get("default_power_limit_w", math.nan)
        self._record.source(rank["component"], "power-limit", limits > 0)
        self._enter_recovery()
        self._enter_fabric()
        self._enter_reading()

    def _enter_recovery(self) -> None:
        fields = self._fields
        action = (
            fields.text("/gpurecoveryaction").lower().removeprefix("gpu ").removeprefix("node ")
        )
        name, cause = RECOVERY_ACTIONS.get(action, ("", "reset-required" if action else ""))
        self._rank["recovery_action"] = name
        asks = {
            "reset-required": max(
                fields.flag("/resetrequired", "/drainandresetrecommended"),
                fields.flag("/drainandresetrecommended", "/resetrequired"),
            )
        }
        if any("GPU requires reset" in value for value in fields.all.values()):
            asks["reset-required"] = 1
        self._counts("recovery-action", asks | ({cause: bool(cause)} if action else {}))
        if any("GPU is lost" in value for value in fields.all.values()):
            self._observe("gpu-lost")

    def _enter_fabric(self) -> None:
        fields = self._fields
        state, summary = fields.text("fabric/state"), fields.text("health/summary")
        is_read = state not in ("", "Not Supported")
        self._record.source(self._rank["component"], "nvlink-fabric", is_read)
        if state == "Completed":
            setting = fields.text("health/incorrectconfiguration")
            if (
                fields.all.get("fabric/status", "N/A") not in ("Success", "N/A")
                or summary == "Unhealthy"
                or any(fields.text(f"health/{name}") == "True" for name in FABRIC_FAULTS)
                or setting not in ("", "None", "False")
            ):
                self._observe("fabric-unhealthy")
            elif summary.startswith("Limited") or fields.text("health/bandwidth") == "Degraded":
                self._observe("fabric-limited")
        # A GPU by itself, as a lone GH200, waits for a fabric manager that it does not need.
        elif is_read and self._rank.get("gpus_in_node", 0) > 1:
            self._observe("fabric-not-ready")

    def _enter_reading(self) -> None:
        fields, rank = self._fields, self._rank
        degrees = fields.number("/gpucurrenttemp", "/gputemp")
        memory = fields.number("/memorycurrenttemp", "/memorytemp")
        self._record.source(rank["component"], "memory-temperature", memory > 0)
        if memory >= (
            limit := min(MEMORY_LIMIT_C, fields.number("/memorymaxoperatingtemp") or 999)
        ):
            self._observe("hot-memory", memory, limit)

        reasons = {
            cause: fields.text(
                f"/{name}", *(f"/clocks{k}reason{name}" for k in ("event", "throttle"))
            )
            for cause, (name, _) in CLOCK_REASONS.items()
        }
        active = {cause for cause, value in reasons.items() if value == "Active"}
        # The hardware's slowdown is how a brake or heat shows itself.
        echoes = {"hardware-slowdown"} if active & {"power-brake", "thermal"} else set()
        for cause in sorted(active - echoes):
            self._observe(cause, degrees)
        if not any(reasons.values()):
            return
        # An idle GPU lowers its link's generation.
        is_awake = fields.text("/performancestate") in ("P0", "P1", "P2")
        generation = fields.number("pciegeneration/current", "/currentlinkgen")
        link = {
            "pcie_width": fields.number("linkwidth/current", "/currentlinkwidth"),
            "pcie_generation": generation if is_awake else math.nan,
        }
        for cause, name in (("narrow-link", "width"), ("link-generation", "generation")):
            if link[f"pcie_{name}"] < (most := rank.get(f"pcie_max_{name}", math.nan)):
                self._observe(cause, link[f"pcie_{name}"], most)
        self._record.add(
            "evidence",
            rank=rank["rank"],
            temperature_c=degrees,
            memory_temperature_c=memory,
            throttle_reasons=sum(CLOCK_REASONS[cause][1] for cause in active),
            **link,
        )
