"""The tile's part, played in Python round the core. It checks the port rules in every cycle."""

import random
from dataclasses import dataclass, field

from amaranth import Cat, Fragment, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from cocotb.triggers import Timer

from tests.support.scalar_programs import DATA_START, Step
from waferlab.firmware.floats import F16, F32
from waferlab.firmware.riscv.config import CoreConfig
from waferlab.firmware.riscv.isa import InstructionSet
from waferlab.firmware.riscv.rv32 import REGISTERS, RS1, RS2, Trap, plain
from waferlab.hdl.lib.floating import FusedMultiplyAdd
from waferlab.hdl.riscv.core import Core
from waferlab.hdl.riscv.ports import fault_layout, retire_layout
from waferlab.hdl.riscv.register_file import WRITEBACK

STACK_TOP = MEMORY_BYTES = 0x8000
SP, A0 = REGISTERS["sp"], REGISTERS["a0"]

EXTENSION = InstructionSet(
    [
        plain("stop", 0x0B, "end the task"),
        plain("send", 0x2B, "show both operands", RS1, RS2),
        plain("refused", 0x5B, "never retires"),
    ]
)
STOP, REFUSED = EXTENSION["stop"].match, EXTENSION["refused"].match
CONFIG = CoreConfig(
    address_bits=16,
    stack_top=STACK_TOP,
    fpu=True,
    shared_fma=True,
    extension=EXTENSION,
    extension_waits=False,
)
RETIRE, FAULT = retire_layout(16), fault_layout(16)

_INPUTS = (
    *("start_valid", "start", "stall", "fetch__ready", "fetch__data", "fma_ready"),
    *("data__ready", "data__error", "data__read_data", "extension__stop", "extension__refuse"),
)
_REQUESTS = ("fetch__valid", "fetch__address", "data__valid", "data__address", "extension__valid")


def _registers(fragment):
    if "sync" in fragment.statements:
        yield from fragment.statements["sync"]._lhs_signals()
    for child, *_ in fragment.subfragments:
        yield from _registers(child)


class CoreWithFma(wiring.Component):
    """`changed` says that some flip-flop of the core changed at the last clock edge."""

    def __init__(self):
        self.core = Core(CONFIG)
        members = dict(self.core.signature.members)
        del members["fma"]
        super().__init__({**members, "fma_ready": In(1), "changed": Out(1)})

    def elaborate(self, platform):
        m = Module()
        m.submodules.core = core = Fragment.get(self.core, platform)
        for path, member, outer in self.signature.flatten(self):
            if path[0] in self.core.signature.members:
                inner = getattr(self.core, path[0])
                inner = getattr(inner, path[1]) if path[1:] else inner
                m.d.comb += inner.eq(outer) if member.flow == In else outer.eq(inner)

        names = ("a", "b", "c", "result")
        m.submodules.fma = fma = FusedMultiplyAdd(**dict.fromkeys(names, (F32, F16)))
        port = self.core.fma
        m.d.comb += [getattr(fma, f"{name}_format").eq(port.half) for name in names]
        m.d.comb += [getattr(fma, name).eq(getattr(port, name)) for name in "abc"]
        m.d.comb += [
            fma.valid.eq(port.valid & self.fma_ready),
            port.ready.eq(self.fma_ready),
            port.result.eq(fma.result),
        ]

        state = Cat(*_registers(core))
        before = Signal(len(state))
        m.d.sync += before.eq(state)
        m.d.comb += self.changed.eq(before != state)
        return m


@dataclass
class Run:
    """What one task did. Cycles count from that of `start_valid`."""

    steps: list = field(default_factory=list)
    cycles: list = field(default_factory=list)  # in which each step retired
    sent: list = field(default_factory=list)  # the operands of each `send`
    requests: int = 0  # cycles with a request on the data port
    fault: tuple | None = None  # cause, pc, detail
    sleeps: int = 0  # cycles asleep before the task ended


class Bench:
    """Each port refuses with probability `refusals`; `stalls` gives the cycles after a `send`."""

    def __init__(self, dut, program, *, seed=0, refusals=0.0, stalls=(0,), stack_limit=0):
        self.dut = dut
        self.memory = bytearray(MEMORY_BYTES)
        self.memory[: program.end] = program.code
        self.memory[DATA_START : DATA_START + len(program.data)] = program.data
        self.code_end = program.end
        self._random = random.Random(seed)
        self._refusals, self._stalls, self._stack_limit = refusals, stalls, stack_limit
        self._fetched = self._loaded = None  # the words to deliver in this cycle
        self._stall_cycles = 0
        self._halted = self._was_asleep = False
        self._task_write = None  # the write-back that reset, start or stop must cause
        self._just_retired = False
        self._run = Run()

    async def reset(self):
        self._drive(**dict.fromkeys(_INPUTS, 0))
        self._drive(rst=1, code_end=self.code_end, stack_limit=self._stack_limit)
        for level in (0, 1):
            self._drive(clk=level)
            await Timer(1, "ns")
        self._drive(rst=0)
        self._task_write = SP, STACK_TOP
        await self._settle()

    async def run(self, pc=0, argument=0):
        """Start a task and run until it stops or halts, and then until the core sleeps."""
        self._run = run = Run()
        assert self.dut.idle.value
        self._drive(start=pc | argument << 16)
        await self._cycle(0, start=(A0, argument))
        for cycle in range(1, 100_000):
            if self._halted or self.dut.idle.value:
                await self._settle()
                return run
            await self._cycle(cycle)
            run.sleeps += self._was_asleep
        raise AssertionError("the task does not end")

    async def _settle(self):
        self._refusals, refusals = 0, self._refusals
        for _ in range(4):
            await self._cycle(None)
        assert self._was_asleep
        assert self.dut.idle.value == (not self._halted)
        self._refusals = refusals

    def _drive(self, **values):
        for name, value in values.items():
            getattr(self.dut, name).value = int(value)

    def _read(self, *names):
        return [int(getattr(self.dut, name).value) for name in names]

    def _grant(self):
        return self._random.random() >= self._refusals

    def _word(self, address):
        return int.from_bytes(self.memory[address & ~3 : (address & ~3) + 4], "little")

    async def _cycle(self, cycle, start=None):
        stall = self._halted or self._stall_cycles > 0
        self._stall_cycles -= self._stall_cycles > 0
        noise = self._random.getrandbits(32)
        self._drive(
            clk=0,
            stall=stall,
            start_valid=start is not None,
            fetch__data=noise if self._fetched is None else self._fetched,
            data__read_data=noise if self._loaded is None else self._loaded,
        )
        await Timer(1, "ns")
        requests = self._read(*_REQUESTS)
        fetching, pc, accessing, address, extending = requests
        (word,) = self._read("extension__instruction")
        self._answer_fetch(fetching, pc)
        self._answer_data(accessing, address)
        self._answer_extension(extending, word)
        self._drive(fma_ready=self._grant())
        await Timer(1, "ns")
        assert self._read(*_REQUESTS) == requests, "a request depends on a late input"

        retired, faulted = self._observe(cycle)
        assert not (stall and (retired or faulted or accessing or extending))
        self._task_write = (SP, STACK_TOP) if extending and word == STOP else start
        self._drive(clk=1)
        await Timer(1, "ns")
        assert not (self._was_asleep and self.dut.changed.value), "asleep, but state changed"

    def _answer_fetch(self, valid, address):
        ready = self._grant()
        assert not valid or (address < self.code_end and address % 4 == 0)
        self._fetched = self._word(address) if valid and ready else None
        self._drive(fetch__ready=ready)

    def _answer_data(self, valid, address):
        ready, error = self._grant(), address >= MEMORY_BYTES
        self._drive(data__ready=ready, data__error=error)
        self._loaded = None
        self._run.requests += valid
        if valid and ready and not error:
            size, write, lanes = self._read("data__size", "data__write", "data__write_data")
            assert address % (1 << size) == 0
            if write:
                written = lanes.to_bytes(4, "little")[address % 4 :][: 1 << size]
                self.memory[address : address + len(written)] = written
            else:
                self._loaded = self._word(address)

    def _answer_extension(self, valid, word):
        self._drive(extension__stop=word == STOP, extension__refuse=word == REFUSED)
        if valid and word == REFUSED:
            self._halted = True
        elif valid and word != STOP:
            self._run.sent.append(tuple(self._read("extension__rs1", "extension__rs2")))
            self._stall_cycles = self._random.choice(self._stalls)

    def _observe(self, cycle):
        run = self._run
        write, retire, fault, self._was_asleep = self._read(
            "writeback", "retire", "fault", "asleep"
        )
        write, retire = WRITEBACK.from_bits(write), RETIRE.from_bits(retire)
        fault = FAULT.from_bits(fault)
        if self._task_write:
            assert (write.valid, write.register, write.value) == (1, *self._task_write)
        elif write.valid:
            assert self._just_retired
            assert write.register != 0
            run.steps[-1] = Step(run.steps[-1].pc, write.register, write.value)
        assert not (self._was_asleep and write.valid)

        self._just_retired = retire.valid
        if retire.valid:
            assert retire.instruction == self._word(retire.pc)
            assert retire.pc == int(self.dut.pc.value)
            run.steps.append(Step(retire.pc, 0, 0))
            run.cycles.append(cycle)
        if fault.valid:
            assert not retire.valid
            run.fault = Trap(fault.cause), fault.pc, fault.detail
            self._halted = True
        return retire.valid, fault.valid
