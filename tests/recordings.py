"""Turns the recordings of real machines into what the stand-in NVML and sysfs show."""

import gzip
import re
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import pytest

from gpumuster.file.tools.nvidia_smi import CLOCK_REASONS, Fields
from gpumuster.file.tools.record import Output
from gpumuster.file.tools.smi_fields import text_dumps, xml_dumps
from hosts import write_port
from launching import TOP

MACHINES = TOP.parent / "shared/real-machines"
needs_machines = pytest.mark.skipif(
    not MACHINES.exists(), reason="the real machines' files are not beside this checkout"
)
# What nvidia-smi does not print: the compute capability, the NVLinks, and MB/s of each.
BUILT = {
    "GB200": (100, 18, 53125),
    "H[12]00": (90, 18, 26562),
    "A100": (80, 12, 25000),
    "A10G": (86, 0, 0),
    "4090": (89, 0, 0),
    "T4": (75, 0, 0),
    "TITAN V": (70, 0, 0),
}


def text_of(name):
    data = (MACHINES / name).read_bytes()
    return (gzip.decompress(data) if name.endswith(".gz") else data).decode()


def _gpu_settings(address, fields):
    model = fields.text("/productname")
    capability, links, rate = next(own for key, own in BUILT.items() if re.search(key, model))
    is_c2c = fields.text("/c2cmode") == "Enabled"
    generation = fields.number("pciegeneration/max", "/maxlinkgen")
    width = fields.number("linkwidth/current", "/currentlinkwidth")
    power = [f"{part}/%spowerlimit" for part in ("gpupowerreadings", "powerreadings")]
    reasons = sum(
        bit
        for name, bit in CLOCK_REASONS.values()
        if any(key.endswith(name) and own == "Active" for key, own in fields.all.items())
    )
    nvml = {
        "serial": fields.text("/serial", "/serialnumber") or None,
        "module": fields.number("/moduleid", "/gpumoduleid"),
        "power-limit": fields.number(*(key % own for key in power for own in ("current", ""))),
        "default-power-limit": fields.number(*(key % "default" for key in power)),
        "max-width": fields.number("linkwidth/max", "/maxlinkwidth"),
        "width": width,
        # The GPUs were idle, and a load raises the generation.
        "max-generation": generation,
        "generation": generation,
        "reasons": reasons,
        "temperature": fields.number("/gputemp", "/gpucurrenttemp"),
        "memory-temperature": fields.number("/memorytemp", "/memorycurrenttemp"),
        "fabric": 3 * (fields.text("fabric/state") == "Completed"),
        "cluster": int(fields.text("/clusteruuid")[-2:] or "0", 16),
        "clique": fields.number("/cliqueid"),
        "nvlinks": links,
        "nvlink-mb-per-s": rate,
        "c2c-mb-per-s": 22356,
    }
    # The stand-in copies at 50 GB/s. These reach four fifths of their link.
    host_rate = 193 if is_c2c else 0.8 * width * 2 ** (generation - 3)
    return [
        f"gpu/address={address}",
        f"gpu/capability={capability}",
        f"transfer/slow={50 / host_rate}",
        f"links/slow={18 / links if links else 1}",
        *(f"nvml/{name}={value}" for name, value in nvml.items() if value == value is not None),
        *["nvml/c2c"] * is_c2c,
        *["nvml/pcie", "links/no-p2p"] * (not links),
    ]


def smi_settings(name):
    """The environment of a stand-in node like the one whose `nvidia-smi -q` that is."""
    output = Output(name, [line.strip() for line in text_of(name).splitlines()], "n1", True)
    dump = next(each for each in (*text_dumps(output), *xml_dumps(output)) if each.gpus)
    faults = [
        f"GPU-n1-{index}/{setting}"
        for index, (address, fields) in enumerate(dump.gpus)
        for setting in _gpu_settings(address, Fields(fields))
    ]
    model = Fields(dump.gpus[0][1]).text("/productname")
    return {"faults": ",".join(faults), "FAKE_GPUS": str(len(dump.gpus)), "FAKE_MODEL": model}


def write_ibstat(name, root):
    for adapter in text_of(name).split("CA '")[1:]:
        own = dict(re.findall(r"(?m)^\s*([^:\n]+): (.*)$", adapter))
        state, card = own["State"].upper(), own["CA type"]
        write_port(root, adapter.partition("'")[0], state, card, own["Rate"], own["Link layer"])


@dataclass
class Device:
    address: str
    above: "Device | None" = None
    is_gpu: bool = False
    vendor: str = ""
    # Gigatransfers a second and lanes, at most and as trained.
    most: tuple = ()
    trained: tuple = ()

    @property
    def folder(self):
        return (self.above.folder if self.above else Path("tree")) / self.address


def lspci_devices(name):
    devices, below = [], {}
    for entry in re.split(r"\n(?=[0-9a-f]{2,4}:)", text_of(name)):
        address = entry.split()[0]
        address = address if address.count(":") == 2 else f"0000:{address}"
        title = entry.partition("\n")[0]
        links = [
            re.search(rf"{kind}:.*?Speed ([\d.]+)GT/s.*?Width x(\d+)", entry)
            for kind in ("LnkCap", "LnkSta")
        ]
        vendor = "0x10de" if "NVIDIA" in title else "0x1000"
        rates = [found.groups() if found else () for found in links]
        devices.append(Device(address, below.get(address[:7]), "3D contr" in title, vendor, *rates))
        if bus := re.search(r"secondary=(\w\w)", entry):
            below[f"{address[:4]}:{bus[1]}"] = devices[-1]
    return devices


def topology_devices(name):
    """Of NCCL's XML or of hwloc's."""

    def walk(element, above):
        for child in element:
            own = above
            if address := child.get("busid") or child.get("pci_busid"):
                speed = re.match(r"[\d.]+", child.get("link_speed", ""))
                link = (speed[0], child.get("link_width")) if speed else ()
                if gb_per_s := float(child.get("pci_link_speed", 0)):
                    link = (8, round(gb_per_s))
                kind = child.get("class", "")[2:] or child.get("pci_type", "")
                yield (own := Device(address, above, kind.startswith("0302"), "", link, link))
            yield from walk(child, own)

    return list(walk(ElementTree.fromstring(text_of(name)), None))


def tree_settings(devices):
    """Writes them as sysfs has them, and gives the environment of a node with their first GPUs."""
    for folder in ("pci", "drivers/nvidia"):
        Path(folder).mkdir(parents=True)
    for device in devices:
        device.folder.mkdir(parents=True, exist_ok=True)
        files = {"vendor": device.vendor, "class": "0x030200" if device.is_gpu else "0x060400"}
        for kind, link in (("max", device.most), ("current", device.trained)):
            if link:
                files |= {f"{kind}_link_speed": f"{link[0]} GT/s", f"{kind}_link_width": link[1]}
        for file, text in files.items():
            (device.folder / file).write_text(f"{text}\n")
        if device.is_gpu:
            (device.folder / "driver").symlink_to(Path("drivers/nvidia").resolve())
        Path("pci", device.address).symlink_to(device.folder.resolve())
    gpus = [device for device in devices if device.is_gpu][:8]
    faults = []
    for index, gpu in enumerate(gpus):
        speed, width = map(float, gpu.trained or (32, 16))
        generation = {8: 3, 16: 4, 32: 5}[speed]
        own = [f"gpu/address={gpu.address}", f"transfer/slow={50 / (speed * width / 10)}"]
        own += [
            f"nvml/{most}{name}"
            for name in (f"generation={generation}", f"width={width}")
            for most in ("", "max-")
        ]
        faults += [f"GPU-n1-{index}/{setting}" for setting in own]
    return {"faults": ",".join(faults), "FAKE_GPUS": str(len(gpus)), "FAKE_PCI_DEVICES": "pci"}
