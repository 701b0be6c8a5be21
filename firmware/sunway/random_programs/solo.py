"""Acts of one core, drawn from the tables of instructions."""

import re
from collections.abc import Callable
from functools import partial

from waferlab.firmware.riscv import rv64, rvv
from waferlab.firmware.riscv.isa import OPCODE_MASK, Instruction
from waferlab.firmware.riscv.rvv import Operation
from waferlab.firmware.sunway.cores import ACCESSES, FORWARDING, Csr, Role
from waferlab.firmware.sunway.memory_map import WORD_BYTES
from waferlab.firmware.sunway.random_programs.data import TABLE_BYTES
from waferlab.firmware.sunway.random_programs.script import SP, Script
from waferlab.firmware.sunway.random_programs.stage import Stage


def _with_opcode(*opcodes: int) -> list[Instruction]:
    return [each for each in rv64.RV64 if each.match & OPCODE_MASK in opcodes]


INTEGER = _with_opcode(0x13, 0x17, 0x1B, 0x33, 0x37, 0x3B)
BRANCHES = _with_opcode(0x63)
FLOATING = _with_opcode(0x43, 0x47, 0x4B, 0x4F, 0x53)
SCALAR_ACCESSES = _with_opcode(0x03, 0x07, 0x23, 0x27)
OFFSET_ACCESSES = SCALAR_ACCESSES + [each for each in ACCESSES if each not in FORWARDING]
_OWN_SIZES = {"vlds": 16, "vsts": 16, "ldde": 8, "ldder": 8, "lddec": 8, "ldse": 4}
_ON_VECTORS = [each for name, each in rvv.OPERATIONS.items() if name.endswith(("v", ".w", ".vs"))]
_DRILLS = (
    _ON_VECTORS,
    [each for each in _ON_VECTORS if each.floating],
    [rvv.OPERATIONS[name] for name in ("vfdiv.vv", "vfsqrt.v", "vfmacc.vv")],
    [each for each in _ON_VECTORS if each.name.startswith(("vsadd", "vssub", "vmulh", "vdiv"))],
)
_WRITABLE = Csr.FFLAGS, Csr.FRM, Csr.FCSR


def alignment(access: Instruction) -> int:
    if access in ACCESSES:
        return _OWN_SIZES.get(access.name, WORD_BYTES)
    if access in rvv.MEMORY:
        return 1 if access.name == "vs1r.v" else int(re.findall(r"\d+", access.name)[-1]) // 8
    return 1 << (access.match >> 12 & 3)


def element_sizes(operation: Operation) -> list[int]:
    """The bits of the element types in which it is legal."""
    widths = 1, operation.result_width, operation.source_width
    least = 32 if operation.floating else 8
    sizes = 8, 16, 32, 64
    return [bits for bits in sizes if all(least <= bits * width <= 64 for width in widths)]


def set_type(script: Script, bits: int, most: int) -> int:
    """Choose a vl of at most that, and return it."""
    dice = script.dice
    halvings = dice.pick(0, 0, dice.randrange(min(3, (256 // bits).bit_length() - 1) + 1))
    vtype = dice.getrandbits(2) << 6 | bits.bit_length() - 4 << 3 | -halvings % 8
    fits = 256 // bits >> halvings
    length = dice.pick(most, most, min(most, 4), dice.randint(0, most))
    if length >= fits and dice.chance(0.3):
        script.emit("vsetvli", rd=script.register(), rs1=0, vtype=vtype)
    elif length < 32 and dice.chance(0.6):
        script.emit("vsetivli", imm=length, vtype=vtype)
    else:
        more = dice.pick(0, 1, 64, 1 << dice.randrange(6, 63)) if length >= fits else 0
        script.emit("vsetvli", rs1=script.set(script.first, length + more), vtype=vtype)
        if dice.chance(0.2):
            script.emit("vsetvli", rd=0, rs1=0, vtype=vtype)
    return min(length, fits)


def fill(stage: Stage, script: Script, file: str, kinds: list[str], share: float = 1) -> None:
    """Load new values, since chains of results decay to zeros and NaNs."""
    dice = script.dice
    for register in script.pools[file]:
        if dice.chance(share):
            kind = dice.choice(kinds)
            name = {"r": "ld", "v": "vldd", "f": "flw" if kind == "f32" else "fld"}[file]
            script.access(name, stage.table(kind, WORD_BYTES), **{f"{file}d": register})


def _integer(script: Script) -> None:
    script.emit(script.dice.choice(INTEGER))


def _nearby(script: Script) -> None:
    """Within the three words from `base`."""
    dice = script.dice
    access = dice.choice(OFFSET_ACCESSES)
    script.emit(access, rs1=script.base, imm=dice.randrange(0, 3 * WORD_BYTES, alignment(access)))


def _flags(script: Script) -> None:
    script.emit("csrrwi", csr=script.dice.pick(Csr.FFLAGS, Csr.FFLAGS, Csr.FCSR), imm=0)


def _burst(stage: Stage, script: Script, own: Callable[[], object]) -> None:
    """Instructions with nothing between them, to try the pairing and the scoreboard."""
    dice = script.dice
    script.set(script.base, stage.place(stage.busy(script), 3 * WORD_BYTES, WORD_BYTES))
    steps: dict[Callable[[], object], float] = {
        own: 6,
        partial(_integer, script): dice.pick(0.3, 2),
        partial(_nearby, script): dice.pick(0, 1, 3),
        partial(_flags, script): dice.pick(0, 1, 4),
    }
    loops = dice.chance(0.15)
    if loops:
        script.set(script.counter, dice.randint(1, 4))
    top = script.pc
    for _ in range(dice.randint(3, 20)):
        if dice.chance(0.07):
            with script.skip(dice.choice([*(each.name for each in BRANCHES), "jal"])):
                for _skipped in range(dice.pick(0, 1, 1, 2, 9)):
                    dice.weighted(steps)()
        else:
            dice.weighted(steps)()
    if loops:
        script.count_down(top)


def integer_work(stage: Stage, script: Script) -> None:
    fill(stage, script, "r", ["i64", "i64", "i32", "index64"])
    _burst(stage, script, partial(_integer, script))


def float_work(stage: Stage, script: Script) -> None:
    dice, suffix = script.dice, script.dice.choice("dds")
    fill(stage, script, "f", ["f64" if suffix == "d" else "f32"])
    fill(stage, script, "r", ["i64"], 0.3)
    script.emit("csrrwi", csr=Csr.FRM, imm=dice.randrange(5))
    fitting = [each for each in FLOATING if suffix in each.name.split(".")[1:]]
    if dice.chance(0.3):  # a sum that cancels
        a, b, c = dice.sample(script.pools["f"], 3)
        script.emit(f"fmul.{suffix}", fd=c, fs1=a, fs2=b)
        script.emit(f"{dice.pick('fmsub', 'fnmsub')}.{suffix}", fs1=a, fs2=b, fs3=c)
    _burst(stage, script, lambda: script.emit(dice.choice(dice.pick(*[fitting] * 9, FLOATING))))
    _flags(script)


def vector_work(stage: Stage, script: Script) -> None:
    dice, everything = script.dice, list(rvv.OPERATIONS.values())
    first = dice.choice(everything)
    bits = dice.choice(element_sizes(first)[dice.pick(0, -2) :])
    widest = max(1, first.result_width, first.source_width)
    family = [
        each
        for each in everything
        if bits in element_sizes(each) and max(each.result_width, each.source_width) <= widest
    ]
    alike = [each for each in family if each.floating == first.floating]
    wide = int(bits * widest)
    kinds = [f"f{bits}", f"f{wide}"] * 3 if first.floating else [f"index{bits}", f"i{wide}"]
    fill(stage, script, "v", [*kinds, f"i{bits}"])
    if first.floating:
        fill(stage, script, "f", [f"f{bits}"], 0.7)
        script.emit("csrrwi", csr=Csr.FRM, imm=dice.randrange(5))
    fill(stage, script, "r", ["i64", "index64"], 0.5)
    script.access("vldd", stage.table("i8", WORD_BYTES), vd=0)
    set_type(script, bits, 256 // wide)
    script.emit(first.instruction)
    _burst(stage, script, lambda: script.emit(dice.choice(dice.pick(alike, family)).instruction))
    _flags(script)


def drill(stage: Stage, script: Script) -> None:
    """One vector operation on fresh numbers each time, since a burst's soon decay."""
    dice, operation = script.dice, script.dice.choice(script.dice.choice(_DRILLS))
    bits = dice.choice(element_sizes(operation)[dice.pick(0, -1) :])
    wide = int(bits * max(1, operation.result_width, operation.source_width))
    kind = f"{'f' if operation.floating else 'i'}{dice.pick(bits, wide)}"
    script.emit("vsetivli", imm=min(256 // wide, 31), vtype=bits.bit_length() - 4 << 3)
    script.emit("csrrwi", csr=Csr.FRM, imm=dice.randrange(5))
    script.set(script.base, stage.table(kind, WORD_BYTES) & -TABLE_BYTES)
    script.set(script.counter, 8)
    top, sources = script.pc, dice.sample(script.pools["v"], 3)
    for register in sources:
        script.emit("vldd", vd=register, rs1=script.base, imm=WORD_BYTES * dice.randrange(24))
    given = dict(zip(("vd", "vs1", "vs2"), sources, strict=True))
    script.emit(operation.instruction, **given)
    _flags(script)
    script.emit("addi", rd=script.base, rs1=script.base, imm=WORD_BYTES)
    script.count_down(top)


def vector_accesses(stage: Stage, script: Script) -> None:
    dice = script.dice
    script.access("vldd", stage.table(dice.pick("i8", "i32"), WORD_BYTES), vd=0)
    for _ in range(dice.randint(1, 5)):
        access = dice.choice(rvv.MEMORY)
        size = alignment(access)
        set_type(script, dice.pick(8 * size, 8 * size, 8, 64), WORD_BYTES // size)
        script.access(access, stage.place(stage.busy(script), WORD_BYTES, size))


def scattered_accesses(stage: Stage, script: Script) -> None:
    dice = script.dice
    for _ in range(dice.randint(2, 10)):
        access = dice.choice(OFFSET_ACCESSES)
        address = stage.place(stage.busy(script), alignment(access), alignment(access))
        script.access(access, address)
        if dice.chance(0.4):
            script.access(dice.pick("ld", "vldd"), address & -WORD_BYTES)
        if dice.chance(0.05):
            script.emit("fence")


def atomics(stage: Stage, script: Script) -> None:
    dice = script.dice
    fill(stage, script, "r", ["i64", "i32"], 0.5)
    address = dice.choice(stage.main_busy[0][:64:8])
    for _ in range(dice.randint(1, 4)):
        access = dice.choice(rv64.ATOMIC)
        own = address + dice.randrange(0, 8, alignment(access))
        if access.name.startswith("sc") or dice.chance(0.2):
            script.access(f"lr.{dice.pick(access.name[-1], access.name[-1], 'w')}", own)
            if dice.chance(0.3):
                script.access("sb", address + dice.randrange(8))
            own = dice.pick(own, own, own, own ^ 8 << dice.randrange(5))
        script.access(access, own)
        if dice.chance(0.3):
            script.access(dice.pick("ld", "sc.d", "sc.w"), address)


def control(_: Stage, script: Script) -> None:
    dice = script.dice
    for _turn in range(dice.randint(1, 4)):
        name = dice.pick("csrrs", "csrrc")
        script.emit(name, csr=dice.choice(list(Csr)), rs1=0)
        name = dice.pick("csrrw", "csrrs", "csrrc") + dice.pick("", "i")
        script.emit(name, csr=dice.choice(_WRITABLE))
    for name in dice.choices(("csrrw", "csrrs", "csrrc"), k=dice.randint(0, 3)):
        script.call(name, dice.getrandbits(64), csr=Csr.STACK_LIMIT)
    script.emit("csrrw", csr=Csr.STACK_LIMIT, rs1=0)
    script.emit("csrrwi", csr=Csr.FRM, imm=dice.randrange(5))


def jumps(_: Stage, script: Script) -> None:
    dice = script.dice
    script.emit("auipc", rd=script.first, imm=0)
    gap = dice.pick(0, 1, 1, 20)
    script.emit("jalr", rs1=script.first, imm=8 + 4 * gap + dice.getrandbits(1))  # bit 0 is dropped
    script.words += [0] * gap
    if dice.chance(0.5):  # a loop that must not park, although it only reads
        script.emit("csrrs", rd=script.second, csr=Csr.CYCLE, rs1=0)
        script.emit("addi", rd=script.second, rs1=script.second, imm=dice.randint(1, 30))
        script.emit("csrrs", rd=script.first, csr=Csr.CYCLE, rs1=0)
        script.emit("bltu", rs1=script.first, rs2=script.second, target=-4)
    else:
        script.delay(dice.randint(1, 30))


def counting_in_memory(stage: Stage, script: Script) -> None:
    """A loop whose registers start each turn afresh, but which must not park."""
    is_cpe = script.core.role is Role.CPE
    script.set(script.base, stage.ldm_flag() if is_cpe else stage.main_flag())
    script.emit("sw", rs1=script.base, rs2=script.set(script.counter, 5), imm=0)
    script.emit("lw", rd=script.counter, rs1=script.base, imm=0)
    script.emit("addi", rd=script.counter, rs1=script.counter, imm=-1)
    script.emit("sw", rs1=script.base, rs2=script.counter, imm=0)
    script.emit("blt", rs1=0, rs2=script.counter, target=-12)


def stack(_: Stage, script: Script) -> None:
    """Use it down to its last byte."""
    dice = script.dice
    limit = dice.pick(1, 1, -1) * dice.getrandbits(dice.randint(8, 62))
    frame = 16 * dice.randint(1, 100)
    script.emit("csrrw", csr=Csr.STACK_LIMIT, rs1=0)
    script.set(SP, limit + frame)
    script.call("csrrw", limit, csr=Csr.STACK_LIMIT)
    script.emit("addi", rd=SP, rs1=SP, imm=-frame)
