# amaranth: UnusedElaboratable=no
"""Two tensor engines side by side, on the same random instructions and the same random pins."""

import random
from collections import Counter

from amaranth import Cat, Module, Mux, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from tests.support.compiled import Compiled
from waferlab.firmware.wse import registers
from waferlab.firmware.wse.arch import CACHE_BASE
from waferlab.firmware.wse.instructions import (
    CHANNEL,
    DSR_INDEX_BITS,
    ENDLESS,
    TensorInstruction,
    extension,
)
from waferlab.hdl.wse.tensor.engine import REGISTER_PORTS

CODE_END, DATA = 0x100, 0x200
NOISE_BITS = 1024
RUN = 400  # cycles between resets, which free the threads that are stuck


def _if(valid, *values):
    return Mux(valid, Cat(*values), 0)


def _observed(arch, engine):
    """All that the rest of a tile can tell of the engine."""
    memory, outputs, nudges = engine.memory, engine.outputs, engine.nudges
    seen = {
        name: Value.cast(getattr(engine, name))
        for name in (
            *("refusal", "stall_core", "reading", "bad_element", "live"),
            *("waits_for_bank", "multiply_adds", "asleep"),
        )
    }
    for name in ("started", "beat", "ended", "push"):
        seen[name] = _if(getattr(engine, name).valid, getattr(engine, name))
    for name in ("src0", "src1", "dest"):
        port = getattr(memory, name)
        row_bits = (arch.bank_rows * arch.banks // 2 - 1).bit_length()
        seen[name] = Cat(
            port.go, *(_if(word.used, 1, word.pair[:row_bits]) for word in port.window)
        )
    for name in _registers(arch):
        seen[name] = getattr(engine, name).read_data
    result = engine.result
    return seen | {
        "result": _if(result.valid, 1, result.address, result.length, result.data[:16]),
        "pc": _if(engine.bad_element.valid, engine.pc),
        "reserved": memory.reserved,
        "inputs": Cat(
            _if(port.read | port.pop, port.read, port.pop, port.color) for port in engine.inputs
        ),
        "outputs": Cat(_if(outputs.claim, outputs.claim, outputs.color), outputs.expected),
        "nudges": Cat(_if(each.valid, each) for each in (*nudges.activate, nudges.unblock)),
    }


def _registers(arch):
    return [name for name in REGISTER_PORTS if getattr(registers, name.upper()).count(arch)]


class Pair(wiring.Component):
    """`differs` has a bit for each of `names`. Both engines are asked only for what `arch` has."""

    def __init__(self, arch, *engines):
        self._arch, self._engines = arch, engines
        self.names = list(_observed(arch, engines[0]))
        super().__init__(
            {
                "issue": In(96),
                "noise": In(NOISE_BITS),
                "differs": Out(len(self.names)),
                "status": Out(8),
            }
        )

    def elaborate(self, platform):
        m = Module()
        m.submodules += self._engines
        for engine in self._engines:
            self._drive(m, engine)
        first, second = (_observed(self._arch, engine).values() for engine in self._engines)
        engine = self._engines[0]
        events = engine.bad_element, engine.refusal, engine.started, engine.beat, engine.ended
        m.d.comb += [
            self.differs.eq(Cat(a != b for a, b in zip(first, second, strict=True))),
            self.status.eq(Cat(engine.issue.valid, *(event.valid for event in events))),
        ]
        return m

    def _drive(self, m, engine):
        arch, issue, used = self._arch, engine.issue, 0

        def noise(width):
            nonlocal used
            used += width
            return self.noise[used - width : used]

        def mostly(width):
            return noise(width) | noise(width)

        colors = arch.program_colors
        index = noise((arch.threads - 1).bit_length())
        m.d.comb += [
            Cat(issue.instruction, issue.rs1, issue.rs2).eq(self.issue),
            issue.valid.eq(~engine.stall_core & mostly(1)),
            issue.pc.eq(noise(14) << 2),
            engine.code_end.eq(CODE_END),
            engine.unread.eq(mostly(colors)),
            engine.control.eq(engine.unread & ~mostly(colors) & noise(colors)),
            engine.outputs.open.eq(mostly(len(arch.output_queues))),
            engine.memory.give_way.eq(noise(4) == 0),
            *(port.payload.eq(noise(32)) for port in engine.inputs),
        ]
        for port in (engine.memory.src0, engine.memory.src1):
            m.d.comb += port.read_data.eq(noise(len(port.read_data)))
        for binding in (*engine.bindings, *engine.outputs.bindings):
            m.d.comb += [binding.bound.eq(noise(3).any()), binding.color.eq(noise(3))]
        data = noise(16)
        for name in _registers(arch):
            port, count = getattr(engine, name), getattr(registers, name.upper()).count(arch)
            m.d.comb += [
                port.index.eq(Mux(index < count, index, 0)),
                port.write.eq(noise(4) == 0),
                port.write_data.eq(data),
            ]
        if not arch.f16 and arch.bf16:  # an engine with both formats is told to use this one
            m.d.comb += [engine.float_mode.write.eq(1), engine.float_mode.write_data.eq(1)]


class _Program:
    """Descriptors that are mostly sound and close together, and instructions that use them."""

    def __init__(self, arch, dice):
        self._arch, self._dice, self._table = arch, dice, extension(arch)
        self._names = {each.name for each in self._table}
        self._operations = [each for each in self._table if isinstance(each, TensorInstruction)]

    def __iter__(self):
        dice = self._dice
        for _ in range(self._arch.fifos):
            yield from self._maybe(0.8, "fifo.init", self._address(), dice.choice((4, 8, 10, 16)))
        while True:
            yield from self._maybe(0.05, "fifo.init", self._address(), dice.choice((4, 8, 10, 16)))
            yield from self._maybe(0.1, "fifo.mode")
            yield from self._maybe(0.1, "t.index", dice.randrange(8))
            instruction = dice.choice(self._operations)
            operands = self._operands(instruction)
            for role, file in (("dest", 0), ("src0", 1), ("src1", 2)):
                if role in operands and dice.random() < 0.8:
                    yield from self._describe(role, operands[role] | file << DSR_INDEX_BITS)
            yield from self._maybe(0.35, "t.async")
            yield from self._maybe(0.02, "task.end")
            yield from [(instruction.encode(**operands), dice.getrandbits(32), 0)] * dice.choice(
                (1, 1, 1, 2)
            )

    def _address(self):
        arch, dice = self._arch, self._dice
        if dice.random() < 0.02:
            edge = dice.choice((CODE_END, arch.sram_bytes, CACHE_BASE + arch.cache_bytes, 0x8200))
            return edge + dice.randrange(-12, 4)
        start = CACHE_BASE + 32 if arch.cache_bytes and dice.random() < 0.2 else DATA
        return start + dice.randrange(0, 40, dice.choice((2, 4, 4)))

    def _extent(self):
        if self._dice.random() < 0.03:
            return self._dice.choice((ENDLESS, ENDLESS, ENDLESS + 1, 0x10000, 0x17FFF))
        return self._dice.randrange(9)

    def _describe(self, role, dsr):
        arch, dice = self._arch, self._dice
        fabric = "dsr.out" if role == "dest" else "dsr.in"
        queues = arch.output_queues if role == "dest" else arch.input_queues
        color = dice.choice(
            (31, dice.randrange(33), *dice.choices(range(arch.program_colors), k=9))
        )
        channel = color | dice.randrange(len(queues)) << CHANNEL.widths["color"]
        kinds = {"dsr.mem": (10, self._address()), fabric: (5, channel)}
        if arch.fifos:
            kinds["dsr.fifo"] = (0.1 if role == "src0" else 3), dice.randrange(arch.fifos)
        (kind,) = dice.choices(list(kinds), [weight for weight, _ in kinds.values()])
        base = kinds[kind][1] ^ (dice.random() < 0.02) << dice.randrange(17)
        yield from self._maybe(1, kind, base, self._extent(), dsr=dsr)
        yield from self._maybe(0.03, "dsr.base", self._address(), dsr=dsr)
        yield from self._maybe(0.1, "dsr.extent", self._extent(), dsr=dsr)
        yield from self._maybe(0.3, "dsr.stride", dice.choice((0, 0, 2, 3, -1, 17)), dsr=dsr)
        for loop in ("dsr.loop1", "dsr.loop2", "dsr.loop3"):
            yield from self._maybe(0.25, loop, dice.randrange(5), dice.randrange(-3, 6), dsr=dsr)
        yield from self._maybe(0.15, "dsr.ring", self._address(), base + 8, dsr=dsr)
        yield from self._maybe(0.4, "dsr.options", dsr=dsr)
        if dice.random() < 0.1:
            yield from self._maybe(0.9, "t.async")
            yield from self._maybe(1, "dsr.async", dsr=dsr)

    def _operands(self, instruction):
        dice = self._dice
        return {
            each.name: each.default
            if each.keyword and dice.random() < 0.7
            else dice.choice(list(each.names.values()) if each.names else each.values)
            for each in instruction.operands
        }

    def _maybe(self, chance, name, rs1=0, rs2=0, **operands):
        if name in self._names and self._dice.random() < chance:
            instruction = self._table[name]
            word = instruction.encode(**self._operands(instruction) | operands)
            yield word, rs1 % 2**32, rs2 % 2**32


def compare(arch, *engines, cycles, seed=0):
    """Fails on the first difference. Returns how often each kind of event happened."""
    pair, dice, events = Pair(arch, *engines), random.Random(seed), Counter()
    bench, run = Compiled(pair), 0
    for cycle in range(cycles):
        if run <= 0:
            bench.reset()
            program, run, taken = iter(_Program(arch, dice)), RUN, True
        if taken:
            word, rs1, rs2 = next(program)
            bench[pair.issue] = word | rs1 << 32 | rs2 << 64
        bench[pair.noise] = dice.getrandbits(NOISE_BITS)
        if differs := bench[pair.differs]:
            names = [name for bit, name in enumerate(pair.names) if differs >> bit & 1]
            raise AssertionError(f"in cycle {cycle}, at {word:#010x}, these differ: {names}")
        status = bench[pair.status]
        taken = status & 1
        kinds = ("issued", "bad element", "refused", "started", "stepped", "ended")
        events.update(kind for bit, kind in enumerate(kinds) if status >> bit & 1)
        run -= RUN // 4 if status & 2 else 1
        bench.tick()
    return events
