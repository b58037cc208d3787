"""Corrupts one instruction's result on one SM, by adding PTX around it."""

import re
from dataclasses import dataclass

from injection.ptx_sites import Register, Site

KINDS = ("stuck bit", "certain operands", "once in a million")
# So many of an operand's bits must have one pattern, which they do once in 1,024 times.
BITS_OF_A_PATTERN = 10


@dataclass(frozen=True)
class Fault:
    site: Site
    kind: str
    multiprocessor: int
    bit: int
    stuck_at: int
    # The bits `mask` of this operand must be `pattern`. With no operand, those of the result.
    operand: Register | None
    mask: int
    pattern: int


def draw_fault(random, site, multiprocessor):
    operand = random.choice(site.operands) if site.operands else None
    bits = (operand or site.result).bits
    mask = sum(1 << bit for bit in random.sample(range(bits), min(bits, BITS_OF_A_PATTERN)))
    return Fault(
        site,
        random.choice(KINDS),
        multiprocessor,
        random.randrange(site.result.bits),
        random.randrange(2),
        operand,
        mask,
        mask & random.getrandbits(bits),
    )


def with_fault(module, fault, flipped=None):
    """The module sets its `fault_has_struck` whenever the fault changes a result. `flipped` gives
    other bits to flip than the fault's one, and those in every execution."""
    site = fault.site
    before = [
        ".reg .pred fault_hits;",
        ".reg .b32 fault_a, fault_b;",
        "mov.u32 fault_a, %smid;",
        _narrowed("eq.u32", "fault_a", fault.multiprocessor, site.guard),
    ]
    after = []
    if flipped is None:
        flipped = 1 << fault.bit
        early, after = _conditions(fault)
        before += early
    name, bits = site.result.name, site.result.bits
    flip = f"not.pred {name}, {name}" if bits == 1 else f"xor.b{bits} {name}, {name}, {flipped:#x}"
    after += [f"@fault_hits {flip};"] if flipped else []
    after += ["@fault_hits st.global.u32 [fault_has_struck], 1;"]
    whole = "\n".join(
        [
            module[: site.before],
            *before,
            module[site.before : site.after],
            *after,
            module[site.after :],
        ]
    )
    return re.sub(
        r"\.address_size 64", "\\g<0>\n.visible .global .u32 fault_has_struck = 0;", whole, count=1
    )


def _conditions(fault):
    """What decides whether it strikes: the lines before the instruction, and those after it."""
    if fault.kind == "stuck bit":
        bit = 1 << fault.bit
        return [], _where_bits_are(fault.site.result, bit, 0 if fault.stuck_at else bit)
    if fault.kind == "once in a million":
        return [], _at_random(1e-6)
    if fault.operand:
        # Beforehand, since the result may take the operand's place.
        return _where_bits_are(fault.operand, fault.mask, fault.pattern), []
    return [], _where_bits_are(fault.site.result, fault.mask, fault.pattern)


def _narrowed(comparison, left, right, condition="fault_hits"):
    how, kind = comparison.split(".")
    if condition is None:
        return f"setp.{how}.{kind} fault_hits, {left}, {right};"
    return f"setp.{how}.and.{kind} fault_hits, {left}, {right}, {condition};"


def _where_bits_are(register, mask, pattern):
    if register.bits == 1:
        return [
            f"selp.b32 fault_a, 1, 0, {register.name};",
            _narrowed("eq.b32", "fault_a", pattern),
        ]
    kind = f"b{register.bits}"
    return [
        f"{{ .reg .{kind} fault_bits;",
        f"and.{kind} fault_bits, {register.name}, {mask:#x};",
        _narrowed(f"eq.{kind}", "fault_bits", f"{pattern:#x}"),
        "}",
    ]


def _at_random(chance):
    """In each thread by itself, from a hash of its number and the clock."""
    return [
        "mov.u32 fault_a, %clock;",
        "mov.u32 fault_b, %tid.x;",
        "mad.lo.u32 fault_a, fault_b, 0x9E3779B1, fault_a;",
        "mul.lo.u32 fault_a, fault_a, 0x85EBCA6B;",
        "shr.u32 fault_b, fault_a, 15;",
        "xor.b32 fault_a, fault_a, fault_b;",
        "mul.lo.u32 fault_a, fault_a, 0xC2B2AE35;",
        _narrowed("lt.u32", "fault_a", round(chance * 2**32)),
    ]
