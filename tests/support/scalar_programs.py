"""Random scalar programs, and what Unicorn and SoftFloat make of them.

A program starts at address 0, sets every register itself, and runs off the end of its words, where
the caller puts whatever stops the machine. It never faults while the stack limit is zero.
"""

import random
from dataclasses import dataclass
from typing import NamedTuple

import unicorn
from unicorn import riscv_const

from tests.support.scalar_floats import float_result
from waferlab.firmware.floats import F16, F32
from waferlab.firmware.riscv.isa import Kind
from waferlab.firmware.riscv.rv32 import REGISTERS, RV32

DATA_START = 0x4000  # the code lies below
DATA_BYTES = 64  # few, so that loads often meet stores

_POINTER, _COUNTER = REGISTERS["gp"], REGISTERS["tp"]  # no random instruction writes these
_FREE = [number for number in range(32) if number not in (_POINTER, _COUNTER)]
_LOADS, _STORES, _BRANCHES = (
    [each for each in RV32 if each.match & 0x7F == opcode] for opcode in (0x03, 0x23, 0x63)
)
_INTEGER = [each for each in RV32 if each.match & 0x7F in (0x0F, 0x13, 0x17, 0x33, 0x37)]
_FLOAT = [each for each in RV32 if "." in each.name]
_CORNERS = (0, 1, 2, 31, 32, 0x7F, 0x80, 0xFF, 0x7FFF, 0x8000, 0xFFFF, 0x7FFF_FFFF, 0x8000_0000)


@dataclass(frozen=True)
class ScalarProgram:
    words: tuple[int, ...]
    data: bytes = bytes(DATA_BYTES)  # at DATA_START

    @property
    def end(self):
        return 4 * len(self.words)

    @property
    def code(self):
        return b"".join(word.to_bytes(4, "little") for word in self.words)


class Step(NamedTuple):
    """An executed instruction. Both `register` and `value` are 0 if it writes none."""

    pc: int
    register: int
    value: int


@dataclass(frozen=True)
class Outcome:
    registers: list[int]
    data: bytes
    steps: list[Step]


def encode(name, **operands):
    return RV32[name].encode(**operands)


def load_constant(register, value):
    low = (value + 0x800 & 0xFFF) - 0x800
    return [
        encode("lui", rd=register, imm=value - low >> 12 & 0xF_FFFF),
        encode("addi", rd=register, rs1=register, imm=low),
    ]


def random_program(seed, *, snippets=200, floats=False):
    """About two words for each of `snippets`; `floats` adds Zfinx and Zhinx."""
    generator = _Generator(random.Random(seed), floats)
    words = load_constant(_POINTER, DATA_START) + load_constant(_COUNTER, 0)
    for register in _FREE[1:]:
        words += load_constant(register, generator.value())
    for _ in range(snippets):
        words += generator.snippet()
    if 4 * len(words) >= DATA_START:
        raise ValueError(f"{snippets} snippets do not fit below the data")
    return ScalarProgram(tuple(words), generator.random.randbytes(DATA_BYTES))


def run_on_unicorn(program):
    machine = unicorn.Uc(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV32)
    machine.mem_map(0, 0x1_0000)
    machine.mem_write(0, program.code)
    machine.mem_write(DATA_START, program.data)
    decoded = [RV32.decode(word) for word in program.words]
    # Unicorn has no Zfinx. It sees a no-op, and the hook does the work.
    for index, instruction in enumerate(decoded):
        if instruction in _FLOAT:
            machine.mem_write(4 * index, encode("addi", rd=0, rs1=0, imm=0).to_bytes(4, "little"))
    steps = []

    def read(register):
        return machine.reg_read(riscv_const.UC_RISCV_REG_X0 + register)

    def finish_step():
        if steps:
            steps[-1] = steps[-1]._replace(value=read(steps[-1].register))

    def before_instruction(_machine, pc, _size, _context):
        finish_step()
        instruction = decoded[pc // 4]
        fields = instruction.fields(program.words[pc // 4])
        steps.append(Step(pc, fields.get("rd", 0), 0))
        if instruction in _FLOAT and fields["rd"]:
            sources = [read(fields[name]) for name in ("rs1", "rs2", "rs3") if name in fields]
            result = float_result(instruction.name, sources, fields.get("rm", 0))
            machine.reg_write(riscv_const.UC_RISCV_REG_X0 + fields["rd"], result)

    machine.hook_add(unicorn.UC_HOOK_CODE, before_instruction)
    machine.emu_start(0, program.end)
    finish_step()
    data = bytes(machine.mem_read(DATA_START, len(program.data)))
    return Outcome([read(register) for register in range(32)], data, steps)


class _Generator:
    """Each snippet is a list of words that works at any address and leaves by its end."""

    def __init__(self, generator, floats):
        self.random = generator
        self._floats = floats
        self._recent = [0, 0, 0]  # the last destinations, which make dependences dense

    def snippet(self, *, in_loop=False):
        weights = {
            self._integer: 10,
            self._float: 10 * self._floats,
            self._fresh_operands: 4,
            self._access: 5,
            self._pointer_chase: 1,
            self._branch: 3,
            self._jump: 1,
            self._indirect_jump: 1,
            self._loop: 0 if in_loop else 1,
        }
        return self.random.choices(list(weights), list(weights.values()))[0]()

    def value(self, float_format=None):
        if self._floats and float_format is None and self.random.random() < 0.5:
            float_format = self.random.choice((F16, F32))
        if float_format:
            return self._float_value(float_format)
        corner = self.random.choice(_CORNERS)
        scaled = self.random.getrandbits(self.random.randint(1, 32))
        choices = (corner, -corner, scaled, -scaled, self.random.getrandbits(32))
        return self.random.choice(choices) & 0xFFFF_FFFF

    def _float_value(self, fmt):
        pick, bits = self.random.choice, self.random.getrandbits
        top, ones = (1 << fmt.exponent_bits) - 1, (1 << fmt.fraction_bits) - 1
        near_one = fmt.bias + self.random.randint(-3, 3)
        word_limit = min(top, fmt.bias + pick((30, 31, 32)))
        exponent = pick((0, 1, top - 1, top, word_limit, bits(fmt.exponent_bits), *[near_one] * 4))
        fraction = pick((0, 1, ones, ones + 1 >> 1, *[bits(fmt.fraction_bits)] * 3))
        above = bits(32) >> fmt.width << fmt.width
        return above | bits(1) * fmt.sign | exponent << fmt.fraction_bits | fraction

    def _source(self):
        return self.random.choice([*self._recent, self.random.randrange(32)])

    def _destination(self, *, allow_zero=True):
        register = self.random.choice(_FREE if allow_zero else _FREE[1:])
        self._recent = [*self._recent[1:], register]
        return register

    def _fill(self, instruction, **fields):
        """The instruction, with random values for the operands not given."""
        for operand in reversed(instruction.operands):  # rd last, since it becomes recent
            if operand.name in fields:
                continue
            if operand.name == "rd":
                value = self._destination()
            elif operand.name in ("rs1", "rs2", "rs3"):
                value = self._source()
            elif operand.kind is Kind.NAME:
                value = self.random.choice(list(operand.names.values()))
            else:
                values = operand.values
                value = self.random.choice(
                    (0, 1, values[0], values[-1], *self.random.sample(values, 3))
                )
            fields[operand.name] = value
        return instruction.encode(**fields)

    def _integer(self):
        return [self._fill(self.random.choice(_INTEGER))]

    def _float(self):
        return [self._fill(self.random.choice(_FLOAT))]

    def _fresh_operands(self):
        """Chains of results decay to zero or NaN, so this one starts from corner values."""
        floating = self._floats and self.random.random() < 0.6
        instruction = self.random.choice(_FLOAT if floating else _INTEGER)
        source_format = {"s": F32, "h": F16}.get(instruction.name.rpartition(".")[2])
        words, fields = [], {}
        for operand in instruction.operands:
            if operand.name in ("rs1", "rs2", "rs3"):
                fields[operand.name] = self._destination(allow_zero=False)
                words += load_constant(fields[operand.name], self.value(source_format))
        return [*words, self._fill(instruction, **fields)]

    def _access(self, base=_POINTER, bias=0):
        """A load or store through `base`, which holds DATA_START + bias."""
        instruction = self.random.choice(_LOADS + _STORES)
        offset = self.random.randrange(0, DATA_BYTES, 1 << (instruction.match >> 12 & 3))
        return [self._fill(instruction, rs1=base, imm=offset - bias)]

    def _through_memory(self, register):
        """Half of the time, the register's next reader depends on a load."""
        offset = self.random.randrange(0, DATA_BYTES, 4)
        return [
            encode("sw", rs2=register, rs1=_POINTER, imm=offset),
            encode("lw", rd=register, rs1=_POINTER, imm=offset),
        ] * self.random.getrandbits(1)

    def _pointer_chase(self):
        base, bias = self._destination(allow_zero=False), self.random.randint(-1900, 1900)
        point = encode("addi", rd=base, rs1=_POINTER, imm=bias)
        return [point, *self._through_memory(base), *self._access(base, bias)]

    def _skippable(self):
        makers = self.random.choices((self._integer, self._access), k=self.random.randrange(4))
        return [word for make in makers for word in make()]

    def _branch(self):
        branch = self.random.choice(_BRANCHES)
        sources = {"rs1": self._source(), "rs2": self._source()}
        skipped = self._skippable()
        return [branch.encode(**sources, target=4 + 4 * len(skipped)), *skipped]

    def _jump(self):
        """Forwards, back and out again."""
        body = self._skippable()
        out, back = 8 + 4 * len(body), -4 - 4 * len(body)
        jump = RV32["jal"]
        return [
            self._fill(jump, target=out),
            *body,
            self._fill(jump, target=8),
            self._fill(jump, target=back),
        ]

    def _indirect_jump(self):
        base, skipped = self._destination(allow_zero=False), self._skippable()
        words = [encode("auipc", rd=base, imm=0), *self._through_memory(base)]
        offset = 4 * (len(words) + 1 + len(skipped)) + self.random.getrandbits(
            1
        )  # bit 0 is dropped
        link = self.random.choice((base, self._destination()))
        return [*words, encode("jalr", rd=link, rs1=base, imm=offset), *skipped]

    def _loop(self):
        body = [
            word for _ in range(self.random.randrange(4)) for word in self.snippet(in_loop=True)
        ]
        return [
            encode("addi", rd=_COUNTER, rs1=0, imm=self.random.randint(1, 4)),
            *body,
            encode("addi", rd=_COUNTER, rs1=_COUNTER, imm=-1),
            encode("bne", rs1=_COUNTER, rs2=0, target=-4 - 4 * len(body)),
        ]
