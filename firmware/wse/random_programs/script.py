"""One PE's assembly as it is written, and what its unfinished threads and tasks still hold.

The script runs straight through. To wait, it leaves its place in `s11` and ends its task; whatever
finishes then activates the *resume* task, which tests the condition again. So nothing ever spins.
"""

import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from waferlab.firmware.dice import Dice
from waferlab.firmware.riscv.isa import Instruction
from waferlab.firmware.wse import registers as reg
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.random_programs.mechanisms import Mechanism
from waferlab.firmware.wse.registers import Register

Note = Mechanism | str  # or an instruction's name
Holder = int | str  # a microthread, or the variable in which tasks count their wavelets down
Resource = tuple[str, Hashable]
Choice = TypeVar("Choice", bound=Hashable)

# s0 points at the arena and gp at the registers; tp counts loops; t5 and t6 are scratch.
FREE_REGISTERS = tuple(f"x{n}" for n in range(1, 30) if n not in (2, 3, 4, 8, 27))
TOP_BYTES = 128  # operands also lie this near the end of SRAM
MAX_COLORS = 8  # that one program routes, which leaves IDs for local tasks
_REGISTER_BASE = reg.TASK.address


class Script:
    def __init__(self, arch: Arch, dice: Dice, colors: Iterable[int]) -> None:
        self.arch, self.dice = arch, dice
        self.arena_bytes = 512 if arch.sram_bytes >= 4096 else 128
        self.registers = dice.sample(FREE_REGISTERS, 5)  # few, so that dependences are dense
        self.notes: list[Note] = []
        self.holders: dict[Resource, Holder] = {}
        self.pinned: set[Holder] = set()  # they may need what is yet to be written: do not wait
        self.afterwards: dict[Holder, list[str]] = {}  # code for when it has been waited for
        self.input_colors: dict[int, int] = {}  # by queue
        self.colors = list(colors)
        self.output_queues = {c: dice.randrange(len(arch.output_queues)) for c in self.colors}
        self.bf16 = arch.bf16 and not arch.f16
        self.length_mode = dice.getrandbits(1)  # it stays, since tasks may run at any time
        self.transform_mask = dice.pick(0, dice.getrandbits(reg.TRANSFORM_MASK_BITS))
        self._variable_bytes = 4 + 2 * len(self.colors)
        self._lines: list[str] = []
        self._handlers: list[str] = []
        self._tables: list[str] = []
        self._configuration: dict[int, int | str] = {}
        self._touched: set[int] = set()
        self._owed: dict[Holder, list[Note]] = {}
        self._labels = 0
        channels = self.colors if arch.generation == 2 else range(len(arch.input_queues))
        ids = [task for task in range(reg.TASKS) if task not in (*channels, reg.TEARDOWN_TASK)]
        self.resume, self.waker, self.gate, self.chore, self.spare = dice.sample(ids, 5)
        self._start([*channels, self.gate])

    def emit(self, *lines: str) -> None:
        self._lines += lines
        self.notes += [line.partition(" ")[0] for line in lines]

    def write(self, instruction: Instruction, **operands: object) -> None:
        """Emit one of the table's instructions, with a value for every operand."""
        keywords = {each.name for each in instruction.operands if each.keyword}
        text = re.sub(
            r"\w+",
            lambda name: f"{name[0]}=" * (name[0] in keywords) + str(operands[name[0]]),
            instruction.syntax,
        )
        self._lines.append(f"{instruction.mnemonic} {text}".rstrip())
        self.notes.append(instruction.name)

    def note(self, mechanism: Mechanism, happens: object = True) -> None:
        self.notes += [mechanism] * bool(happens)

    def label(self) -> str:
        self._labels += 1
        return f".L{self._labels}"

    def table(self, words: Iterable[int]) -> str:
        """Words that nothing overwrites."""
        label = self.label()
        self._tables += [f"{label}:", *(f".word {word:#x}" for word in words)]
        return label

    @contextmanager
    def perhaps_skipped(self) -> Iterator[None]:
        """What is emitted inside does not count as reached."""
        known = len(self.notes)
        yield
        del self.notes[known:]

    @contextmanager
    def handler(self) -> Iterator[str]:
        """Emit a task of its own, which must not wait, and give its label."""
        label, script, self._lines = self.label(), self._lines, self._handlers
        self.emit(f"{label}:")
        yield label
        self.emit(f"task.activate {self.resume}", "task.end")
        self._lines = script

    def place(self, register: Register, index: int = 0) -> str:
        """A register as the operand of a load or a store."""
        return f"{register.at(index) - _REGISTER_BASE}(gp)"

    def countdown(self, color: int) -> str:
        return f"{self.arena_bytes + 4 + 2 * self.colors.index(color)}(s0)"

    def store(self, register: Register, index: int, value: int | str) -> None:
        self._touched.add(register.at(index))
        self.emit(f"li t6, {value}", f"sh t6, {self.place(register, index)}  # {register.name}")

    def load(self, register: Register, index: int = 0) -> str:
        """An instruction that reads a register, so that lockstep compares it."""
        return f"lhu {self.dice.choice(self.registers)}, {self.place(register, index)}"

    def configure(self, register: Register, index: int, value: int | str) -> None:
        """Have the loader set a register."""
        self._touched.add(register.at(index))
        self._configuration[register.at(index)] = value

    def set(self, register: Register, index: int, value: int | str) -> None:
        """Set a register by now: its first value may as well come from the loader."""
        early = register.at(index) not in self._touched and self.dice.chance(0.5)
        (self.configure if early else self.store)(register, index, value)

    def checkpoint(self) -> None:
        """Record in `progress` how many of the notes lie behind."""
        self._lines += [f"li t6, {len(self.notes)}", f"sw t6, {self.arena_bytes}(s0)"]

    def wait_until(self, place: str, mask: int, *, is_set: bool) -> None:
        again, done = self.label(), self.label()
        test = [f"andi t5, t5, {mask}"] if mask < 2048 else [f"li t6, {mask}", "and t5, t5, t6"]
        self.emit(f"li s11, {again}", f"{again}:", f"lhu t5, {place}", *test)
        self.emit(f"{'bnez' if is_set else 'beqz'} t5, {done}", "task.end", f"{done}:")

    def wait_for(self, holder: Holder) -> None:
        if isinstance(holder, int):
            self.wait_until(self.place(reg.THREADS_LIVE), 1 << holder, is_set=False)
        else:
            self.wait_until(holder, 0x7FF, is_set=False)
        self.holders = {key: each for key, each in self.holders.items() if each != holder}
        self.notes += self._owed.pop(holder)
        self.emit(*self.afterwards.pop(holder, ()))

    def wait_for_all(self, kind: type | tuple[type, ...] = (int, str)) -> None:
        for holder in [each for each in self._owed if isinstance(each, kind)]:
            self.wait_for(holder)

    def available(self, kind: str, candidates: Iterable[Choice]) -> list[Choice]:
        return [each for each in candidates if self.holders.get((kind, each)) not in self.pinned]

    def claim(self, kind: str, candidates: Iterable[Choice]) -> Choice:
        """Choose one of them, and wait until it is free."""
        usable = self.available(kind, candidates)
        free = [each for each in usable if (kind, each) not in self.holders]
        chosen = self.dice.choice(free if free and self.dice.chance(0.9) else usable)
        if (kind, chosen) in self.holders:
            self.wait_for(self.holders[kind, chosen])
        return chosen

    def hold(self, holder: Holder, resources: Iterable[Resource], *, since: int) -> None:
        """Give resources to a holder. The notes from `since` count once it has been waited for."""
        self.holders |= dict.fromkeys(resources, holder)
        self._owed.setdefault(holder, []).extend(self.notes[since:])
        del self.notes[since:]

    def finish(self) -> None:
        self.wait_for_all()
        self.emit("li s11, 0", "host.done")
        self.checkpoint()
        self.emit("task.end")

    def bytes_at_most(self) -> int:
        lines = (*self._lines, *self._handlers, *self._tables)
        words = sum(1 + line.startswith("li ") for line in lines if not line.endswith(":"))
        return 4 * words + 64 + self.arena_bytes + self._variable_bytes + TOP_BYTES

    def source(self) -> str:
        words = [f"{self.dice.word():#010x}" for _ in range(self.arena_bytes // 4)]
        lines = [
            *self._lines,
            *self._handlers,
            *(".balign 64", ".data", "arena:"),
            *(f".word {', '.join(words[at : at + 8])}" for at in range(0, len(words), 8)),
            *("progress:", f".space {self._variable_bytes}", *self._tables, ".section .config"),
            *(f".half {at:#x}, {value}" for at, value in self._configuration.items()),
        ]
        return "".join(f"{line}\n" if line.endswith(":") else f"    {line}\n" for line in lines)

    def _start(self, blocked: Sequence[int]) -> None:
        self.emit("task.end", "resume:", "jr s11")
        # The gate stays activated, so that to unblock it is to wake the script.
        self.emit("gate:", f"task.block {self.gate}", f"task.activate {self.gate}")
        self.emit("waker:", f"task.activate {self.resume}", "task.end")
        self.emit("main:", "li s0, arena", f"li gp, {_REGISTER_BASE:#x}")
        self.emit(f"task.activate {self.gate}")
        self.emit(*(f"li {name}, {self.dice.word():#x}" for name in self.registers))
        entries = {self.resume: "resume", self.waker: "waker", self.gate: "gate"}
        for task, label in (entries | {reg.TEARDOWN_TASK: "waker"}).items():
            self.configure(reg.TASK, task, task_entry(label))
        bits = sum(1 << task for task in blocked)
        for half in range(2):
            self.configure(reg.BLOCKED, half, bits >> 16 * half & 0xFFFF)
        self.configure(reg.LENGTH_MODE, 0, self.length_mode)
        if self.arch.wavelet_modes:
            self.configure(reg.TRANSFORM_MASK, 0, self.transform_mask)


def task_entry(label: str, *, data: bool = False) -> str:
    return f"%task_entry(bound=1, data={data:d}, word={label} / 4)"
