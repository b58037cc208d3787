"""The places in a PTX module where an instruction writes a register that is used."""

import re
from collections import Counter
from dataclasses import dataclass

FUNCTION = re.compile(
    r"^(?:\.\w+ )*\.(?P<kind>entry|func)\s+(?:\([^)]*\)\s*)?(?P<name>[\w$]+)[^;{]*\{", re.MULTILINE
)
STATEMENT = re.compile(
    r"(?:(?<=[;{}])|(?<=[^:]:)(?!:))\s*"
    r"(?P<whole>(?:@(?P<guard>!?[%\w]+)\s+)?(?P<opcode>\.?[a-z]\w*(?:(?:\.|::)\w+)*)"
    r"(?:\s+(?P<operands>[^;]*))?;)"
)
NAME = re.compile(r"(?<![\w.$])[%A-Za-z_][\w$]*")
# Their first operand is read.
WRITES_NOTHING = re.compile(r"(bra|brx|call|nanosleep|barrier|bar(?!\.red)|setmaxnreg)\b")
# These stay although nothing reads their result.
HAS_AN_EFFECT = re.compile(r"atom|mbarrier|bar\.red|elect")

UNITS = [
    (r"(w|wg)?mma", "tensor cores"),
    (r"(ld|atom).*shared::cluster", "distributed shared memory"),
    (r"(ld|atom).*shared|ldmatrix", "shared memory"),
    (r"ld\.(const|param)", "constant cache"),
    (r"ld\.local", "local memory"),
    (r"tex\.", "texture units"),
    (r"(ld|atom)\.", "path to L1 and L2"),
    (r"shfl|vote|match|redux|movmatrix|elect|bar\.", "shuffle and vote units"),
    (r".*\.approx", "special function units"),
    (r"cvt\..*(\.(b?f|tf)\d\d|\.sat)", "conversion units"),
    (r"mov\.|selp\.", "integer units"),
    (r".*\.b?f16", "half-precision units"),
    (r".*\.f64", "f64 units"),
    (r".*\.f32", "f32 units"),
    (r"", "integer units"),
]


@dataclass(frozen=True)
class Register:
    name: str
    # 1 for a predicate.
    bits: int


@dataclass(frozen=True)
class Site:
    kernel: str
    opcode: str
    guard: str | None
    result: Register
    operands: tuple[Register, ...]
    # Where the instruction starts in the text, and where its result may first be read.
    before: int
    after: int

    @property
    def unit(self):
        """As the SM test calls the unit that executes it."""
        if self.opcode.startswith("wmma.load"):
            return "shared memory"
        return next(unit for pattern, unit in UNITS if re.match(pattern, self.opcode))


def without_comments(module):
    return re.sub(r"//[^\n]*", "", module)


def sites_in(module):
    """`module` has no comments. A function's sites count for the first kernel that names it."""
    bodies = {found["name"]: _body(module, found.end()) for found in FUNCTION.finditer(module)}
    kernels = [found["name"] for found in FUNCTION.finditer(module) if found["kind"] == "entry"]
    sites = []
    for name, body in bodies.items():
        callers = (kernel for kernel in kernels if name in module[slice(*bodies[kernel])])
        if kernel := name if name in kernels else next(callers, None):
            sites += _sites_of(kernel, list(STATEMENT.finditer(module, *body)))
    return sites


def _body(module, start):
    depth = 1
    for brace in re.compile("[{}]").finditer(module, start):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return start, brace.start()
    raise ValueError("a function of the PTX has no end")


def _declared(text):
    """The widths of the registers in a declaration such as `.b32 %r<3>, t`."""
    kind, names = text.split(None, 1)
    bits = 1 if kind == ".pred" else int(re.search(r"\d+", kind)[0])
    for name, count in re.findall(r"([%\w]+)(?:<(\d+)>)?", names):
        for number in range(int(count)) if count else [""]:
            yield f"{name}{number}", bits


def _sites_of(kernel, statements):
    widths, instructions = {}, []

    def registers(text):
        return [Register(name, widths[name]) for name in NAME.findall(text) if name in widths]

    for index, statement in enumerate(statements):
        opcode, operands = statement["opcode"], statement["operands"] or ""
        if opcode == ".reg":
            widths.update(_declared(operands))
        if opcode.startswith("."):
            continue
        first = re.match(r"\{[^}]*\}(\|\w+)?|[^,]*", operands)[0]
        if first.startswith("[") or WRITES_NOTHING.match(opcode):
            first = ""
        read = registers(operands[len(first) :])
        ready = statement
        if opcode.startswith("wgmma.mma_async"):
            read += registers(first)
            ready = next(later for later in statements[index:] if "wait_group" in later["opcode"])
        sites = [
            Site(
                kernel,
                opcode,
                statement["guard"],
                result,
                tuple(register for register in read if register.bits >= 32),
                statement.start("whole"),
                ready.end(),
            )
            for result in registers(first)
        ]
        instructions.append((opcode, sites, read + registers(statement["guard"] or "")))
    return _used(instructions)


def _used(instructions):
    """The assembler drops what nothing reads, so that is no instruction of the kernel."""
    while True:
        reads = Counter(register.name for _, _, read in instructions for register in read)
        kept = [
            (opcode, sites, read)
            for opcode, sites, read in instructions
            if not sites
            or HAS_AN_EFFECT.match(opcode)
            or any(reads[site.result.name] for site in sites)
        ]
        if len(kept) == len(instructions):
            return [site for _, sites, _ in kept for site in sites if reads[site.result.name]]
        instructions = kept
