"""Programs that give an instruction every kind of operand that it takes."""

import re
from itertools import product
from typing import NamedTuple

import numpy as np

from tests.support import tensor_oracle
from tests.support.traced import MACROS
from waferlab.firmware import NORTH, RAMP, SOUTH, Program, assemble
from waferlab.firmware.floats import F16
from waferlab.firmware.riscv.isa import Kind
from waferlab.firmware.wse.arch import CACHE_BASE
from waferlab.firmware.wse.instructions import TensorInstruction, instruction_set
from waferlab.firmware.wse.random_programs.scalar import HALTING
from waferlab.firmware.wse.registers import FLOAT_MODE

ELEMENTS = 10  # a full beat of any preset, and then part of one
COLORS = {"src0": 0, "src1": 1, "dest": 2}
_SOURCES = {"rs1": "a1", "rs2": "a2", "rs3": "a3"}
_DSRS = {"dest": "vd0", "src0": "va0", "src1": "vb0"}
_WORDS = 256  # of data for each source

# Where a source register's value is as the instruction is decoded, and what must come just before.
_REGISTER_KINDS = {
    "register file": [],
    "x0": [],
    "execute": ["mv {0}, s2"],
    "write-back": ["mv {0}, s2", "nop"],
    "memory": ["lw {0}, 0(s3)"],
}


class Case(NamedTuple):
    instruction: object
    kinds: dict[str, str]  # by operand

    @property
    def elements(self):
        """A transformed result may be a command that tears its color down."""
        return 1 if self.kinds.get("dest") == "transform" else ELEMENTS


def instructions(arch):
    """Those that halt have no operands, and end their program, so test_faults.py has them."""
    return [each for each in instruction_set(arch) if each not in HALTING]


def _kinds(arch, instruction, name):
    """The first is the plainest."""
    if name in _SOURCES:
        return list(_REGISTER_KINDS)
    if name == "rd":
        return ["register file", "x0"]
    if name == "dsr":
        return list(_DSRS.values())
    if name not in _DSRS:
        return ["immediate"]
    is_half = getattr(instruction.operation, name).size == 2
    kinds = ["memory", "fabric", *["fifo"] * (name != "src0"), "strided", "4-D", "ring", "indexed"]
    kinds += ["cache"] * bool(arch.cache_bytes) + ["packed" if is_half else "transform"]
    return kinds + (["src0 file", *["sparse"] * is_half] if name == "dest" else ["repeated"])


def cases(arch, instruction):
    """Each kind of each operand; and memory, fabric and FIFOs in all their combinations."""
    kinds = {each.name: _kinds(arch, instruction, each.name) for each in instruction.operands}
    plain = {name: each[0] for name, each in kinds.items()}
    found = [plain] + [plain | {name: kind} for name in kinds for kind in kinds[name][1:]]
    tensors = [name for name in kinds if name in _DSRS]
    for places in product(("memory", "fabric", "fifo"), repeat=len(tensors)):
        mixed = plain | dict(zip(tensors, places, strict=True))
        two_inputs = mixed.get("src0") == mixed.get("src1") == "fabric"
        is_legal = mixed.get("src0") != "fifo" and not (two_inputs and arch.generation == 3)
        found += [mixed] * (is_legal and mixed not in found)
    return sorted((Case(instruction, each) for each in found), key=lambda case: -case.elements)


def _descriptor(name, kind, size, offset, count):
    dsr = "va1" if kind == "src0 file" else _DSRS[name]
    place = f"{name}_data + {offset}"
    if kind in ("fabric", "packed", "transform", "sparse"):
        way, queue = ("out", 0) if name == "dest" else ("in", COLORS[name])
        lines = [f"fabric {way}, {dsr}, {COLORS[name]}, {queue}, {count}"]
        return dsr, lines + [f"dsr.options {dsr}, wavelets={kind}"] * (kind != "fabric")
    if kind == "fifo":
        lines = ["li t5, fifo_data", "li t6, 128", "fifo.init fifo0, t5, t6"]
        fill = [f"queue vd1, 0, {count}", f"vector vb1, {place}, {count}"]
        fill = [*fill, f"t.mov{8 * size} vd1, vb1"] * (name == "src1")
        return dsr, [*lines, *fill, f"queue {dsr}, 0, {count}"]
    if kind == "cache":
        fill = [f"vector vd1, {CACHE_BASE}, {count}", f"vector vb1, {place}, {count}"]
        return dsr, [*fill, "t.mov32 vd1, vb1", f"vector {dsr}, {CACHE_BASE}, {count}"]
    stride = {"strided": 3, "repeated": 0}.get(kind, 1)
    loops = [f"li t5, 2; li t6, {1 + loop}; dsr.loop{loop} {dsr}, t5, t6" for loop in (1, 2, 3)]
    further = {
        "4-D": loops,
        "ring": [f"li t5, {place}", f"addi t6, t5, {4 * size}", f"dsr.ring {dsr}, t5, t6"],
        "indexed": ["li t6, 6", "t.index t6", f"dsr.options {dsr}, indexed=1"],
    }
    return dsr, [f"vector {dsr}, {place}, {count}, {stride}", *further.get(kind, [])]


def _lines(case, number, rng, scalars):
    """The instruction has the label `caseN`."""
    instruction, mnemonic = case.instruction, case.instruction.mnemonic
    is_access = instruction.syntax.endswith("imm(rs1)") and mnemonic[0] in "ls"
    is_zero = case.kinds.get("rs1") == "x0"
    target = "dest_data" if is_access else f"after{number}" if mnemonic == "jalr" else None
    operands, lines, last = {}, [], []
    for operand in instruction.operands:
        name, kind = operand.name, case.kinds[operand.name]
        if name in _DSRS:
            size, offset = getattr(instruction.operation, name).size, 4 * rng.integers(_WORDS - 40)
            operands[name], more = _descriptor(name, kind, size, offset, case.elements)
            lines += more
        elif name in _SOURCES:
            value = 1 if mnemonic.startswith("task.") else rng.choice(scalars)
            value = target if target and name == "rs1" else value
            operands[name] = "x0" if kind == "x0" else _SOURCES[name]
            if _REGISTER_KINDS[kind]:  # so a stale value would be another
                lines += [f"li s2, {value}", "sw s2, 0(s3)", f"not {_SOURCES[name]}, s2"]
                last = [each.format(_SOURCES[name]) for each in _REGISTER_KINDS[kind]]
            else:
                lines.append(f"li {_SOURCES[name]}, {value}")
        elif name in ("rd", "dsr"):
            operands[name] = "a0" if kind == "register file" else kind
        elif operand.kind is Kind.TARGET:
            operands[name] = f"after{number}"
        elif target:
            operands[name] = target if is_zero else 0
        elif operand.keyword:
            operands[name] = f"{name}={operand.default}"
        elif operand.kind is Kind.NAME:
            operands[name] = rng.choice(list(operand.names))
        else:
            operands[name] = 8 if mnemonic.startswith("task.") else rng.choice(operand.values)
    text = re.sub(r"\w+", lambda word: str(operands[word[0]]), instruction.syntax)
    mode = [f"li t5, {FLOAT_MODE.address}", f"li t6, {number % 2}", "sh t6, 0(t5)"]
    lines += mode * isinstance(instruction, TensorInstruction)
    return [
        *lines,
        "nop",
        "nop",
        *last,
        f"case{number}: {mnemonic} {text}",
        "nop",
        f"after{number}:",
    ]


def program_of(arch, instruction):
    """The program, and the words to send on each color. It halts, or stalls, if a case is wrong."""
    rng = np.random.default_rng(instruction.match)
    data = dict.fromkeys(COLORS, np.zeros(_WORDS, np.uint32))
    scalars = rng.integers(1 << 32, size=_WORDS)
    if isinstance(instruction, TensorInstruction):
        operation = instruction.operation
        *sources, scalars = tensor_oracle.cases(operation, F16, rng, 2 * _WORDS)
        for name, values in zip(("src0", "src1"), sources, strict=True):
            data[name] = values.astype(f"<u{getattr(operation, name).size}").view("<u4")[:_WORDS]
        if not operation.function.has_factor:
            scalars = sources[0 if "src1" in instruction.syntax else 1]
    lines = [".input_queue 0, 0", ".input_queue 1, 1", ".task 8, idle", ".task 9, idle"]
    lines += ["idle: task.end", "main: li s3, spilt"] + ["host.done"] * (
        instruction.name == "task.end"
    )
    streams = {name: [] for name in ("src0", "src1")}
    for number, case in enumerate(cases(arch, instruction)):
        lines += _lines(case, number, rng, scalars)
        for name, words in streams.items():
            counts = {"fabric": case.elements, "transform": ELEMENTS, "packed": ELEMENTS // 2}
            words.extend(rng.choice(data[name], counts.get(case.kinds.get(name), 0)))
    lines += ["finish", ".data", ".balign 32", "spilt: .word 0", "fifo_data: .space 128"]
    for name, words in reversed(data.items()):
        lines.append(f"{name}_data: .word {', '.join(map(str, words))}")
    program = Program(1, 1, arch)
    program.place(assemble(MACROS + "\n".join(lines), arch=arch, name="kinds.s"))
    program.route(COLORS["src0"], NORTH, RAMP)
    program.route(COLORS["src1"], SOUTH, RAMP)
    program.stream_out(COLORS["dest"])
    return program, {COLORS[name]: np.uint32(words) for name, words in streams.items() if words}
