"""One random tensor instruction, with its descriptors and settings, that meets a `Request`."""

from dataclasses import dataclass, field
from functools import cache

from waferlab.firmware.wse import registers as reg
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import NO_COLOR
from waferlab.firmware.wse.instructions import (
    CHANNEL,
    DSR_FILES,
    ENDLESS,
    KEYWORD_NEEDS,
    TensorInstruction,
    extension,
)
from waferlab.firmware.wse.random_programs.mechanisms import Mechanism
from waferlab.firmware.wse.random_programs.scalar import fresh_register, straight
from waferlab.firmware.wse.random_programs.script import Resource, Script
from waferlab.firmware.wse.random_programs.walks import Walk, random_walk

Options = dict[str, int | str]
_SLOTS = ("src0", "src1", "dest")  # in the order in which they give the length
_FILES = {"dest": 0, "src0": 1, "src1": 2}
_AFTERWARDS = 3  # elements


@dataclass
class Port:
    """An operand on the fabric or, with no color, in a FIFO."""

    number: int  # the queue or the FIFO
    color: int | None = None
    size: int | None = None  # of its elements, if that matters
    options: Options = field(default_factory=dict)


@dataclass
class Request:
    elements: int
    output: Port | None = None
    inputs: tuple[Port, ...] = ()
    background: bool = False
    index: int | None = None
    table: str | None = None  # move these words, rather than compute
    ending: Options | None = None  # settings for an end on a control wavelet
    discards: bool = False  # whether to drop the input's data, and count its control wavelets
    notes: tuple[Mechanism, ...] = ()


@cache
def tensor_instructions(arch: Arch) -> list[TensorInstruction]:
    return [each for each in extension(arch) if isinstance(each, TensorInstruction)]


def keywords(options: Options) -> str:
    return ", ".join(f"{name}={value}" for name, value in options.items())


def tensor(script: Script, request: Request) -> int | None:
    """Emit the instruction, after any waits. Returns its microthread, if it has one."""
    return _Builder(script, request).emit()


def _carry_on(arch: Arch, dsr: str, size: int) -> list[str]:
    """Code that shows what a microthread wrote back to a DSR."""
    lines = [f"li t6, {_AFTERWARDS}", f"dsr.extent {dsr}, t6", f"dsr.async {dsr}"]
    lines += ["t.index zero"] * arch.indexing
    if dsr.startswith(DSR_FILES[2]):
        return [*lines, "dsr.mem vd0, s0, t6", f"t.mov{8 * size} vd0, {dsr}"]
    return [*lines, f"t.mov{8 * size} {dsr}, gp"]


class _Builder:
    def __init__(self, script: Script, request: Request) -> None:
        self.script, self.request, self.dice = script, request, script.dice
        self.ports: dict[str, Port] = {"dest": request.output} if request.output else {}
        slots = ["src0", "src1"][-len(request.inputs) :]
        self.reads_fabric = any(port.color is not None for port in request.inputs)
        if (
            self.reads_fabric
            and len(request.inputs) == 1
            and not request.discards
            and self.dice.chance(0.3)
        ):
            slots = ["src0"]
        self.ports |= dict(zip(slots, request.inputs, strict=False))
        if request.table or request.discards:
            name = "t.dfilt.v" if request.discards else "t.mov32.v"
            self.instruction = next(
                each for each in tensor_instructions(script.arch) if each.name == name
            )
        else:
            self.instruction = self._choose()
        names = [operand.name for operand in self.instruction.operands]
        self.slots = [slot for slot in _SLOTS if slot in names]
        self.options: dict[str, Options] = {
            slot: dict(self.ports[slot].options) if slot in self.ports else {}
            for slot in self.slots
        }
        self.memory = [] if request.table else [s for s in self.slots if s not in self.ports]
        self.extent, self.repeats = request.elements, 1
        self.index = self.dice.pick(0, 1, 7, self.dice.getrandbits(16))
        if request.index is not None:
            self.index = request.index
        self.held: list[Resource] = []
        self.afterwards: list[str] = []

    def _choose(self) -> TensorInstruction:
        table = tensor_instructions(self.script.arch)
        while True:
            instruction = self.dice.choice(table)
            names = [operand.name for operand in instruction.operands]
            if instruction.operation.discards_data and self.reads_fabric:
                continue
            if all(
                slot in names and port.size in (None, getattr(instruction.operation, slot).size)
                for slot, port in self.ports.items()
            ):
                return instruction
            # Only a dest and a src0 that differ in size cannot be met.
            if "src0" in self.ports and "src1" not in self.ports and self.dice.chance(0.02):
                self.ports["src1"] = self.ports.pop("src0")

    def emit(self) -> int | None:
        script = self.script
        thread = self._claim()
        self._add_options()
        dsrs = self._choose_dsrs()
        since = len(script.notes)
        self._load_dsrs(dsrs, self._choose_extents(dsrs))
        operands = dict(dsrs, rs1=self.dice.choice(script.registers))
        if len(dsrs) < len(self.instruction.operands) and self.dice.chance(0.7):
            operands["rs1"] = fresh_register(script)
        if thread is not None:
            self._give_settings(thread, dsrs)
        blocked = thread is not None and script.arch.priorities and self.dice.chance(0.12)
        if blocked and thread is not None:
            script.store(reg.THREADS_BLOCKED, 0, self.dice.getrandbits(16) | 1 << thread)
        for turn in range(self.repeats):
            if turn == 1 and any("indexed" in self.options[slot] for slot in self.memory):
                script.emit("t.index zero")  # the saved base already has it
            script.write(self.instruction, **operands)
        self._note()
        if blocked:
            straight(script)
            script.store(reg.THREADS_BLOCKED, 0, 0)
            script.note(Mechanism.BLOCKED_THREAD)
        has_undone = bool(reg.UNDONE.count(script.arch))
        if self.extent == ENDLESS:  # only these show whether it counted down
            number = script.arch.main_thread if thread is None else thread
            loads = [script.load(each, number) for each in (reg.THREAD_LEFT, reg.THREAD_QUEUES)]
            if thread is None:
                script.emit(*loads, *[script.load(reg.UNDONE)] * has_undone)
            self.afterwards[:0] = loads
        if thread is not None:
            script.hold(thread, [("thread", thread), *self.held], since=since)
            script.afterwards[thread] = self.afterwards
            straight(script)
        elif has_undone and self.dice.chance(0.1):
            script.emit(script.load(self.dice.pick(reg.UNDONE, reg.STOPPED)))
        return thread

    def _claim(self) -> int | None:
        script = self.script
        for slot, port in self.ports.items():
            if port.color is None:
                self.held.append((f"fifo {slot}", port.number))
            elif slot == "dest":
                self.held.append(("output", script.claim("output", [port.number])))
            else:
                self.held += [
                    ("color", script.claim("color", [port.color])),
                    ("input", port.number),
                ]
        if self.request.background:
            return script.claim("thread", range(script.arch.microthreads))
        if any(port.color is not None for port in self.ports.values()):
            script.wait_for_all(str)  # no task runs while the main thread waits
        return None

    def _add_options(self) -> None:
        dice, request, options, arch = self.dice, self.request, self.options, self.script.arch
        flags = [name for name in ("save", "indexed") if arch.has(KEYWORD_NEEDS[name])]
        for slot in self.memory:
            options[slot] |= {name: 1 for name in flags if dice.chance(0.13)}
        sources = [slot for slot in self.memory if slot != "dest" and arch.zeroing]
        if request.output and request.output.color is not None and sources and dice.chance(0.15):
            options["dest"]["zero"] = dice.choice(sources)
        whole = request.ending or request.table or any(p.options for p in self.ports.values())
        most_steps = 1 if request.background else 4
        if arch.saving and not whole and 0 < request.elements <= most_steps and dice.chance(0.25):
            options[dice.choice(self.slots)]["step"] = 1
            self.extent += dice.pick(0, 0, 2, 0xFFFF, 0xFF_FFF0)
            self.repeats = request.elements
        elif arch.saving and not (self.ports or request.elements) and dice.chance(0.3):
            options[dice.choice(self.slots)]["step"] = 1
        elif not self.ports:
            self.repeats = dice.pick(1, 1, 1, 2, 3)
        for slot in self.memory:
            if self.repeats > 1 and not self._written_back(slot):
                options[slot].pop("indexed", None)  # repeats have an index of 0

    def _choose_dsrs(self) -> dict[str, str]:
        """The last DSR of each file is kept for microthreads, which write back at any time."""
        script, dice = self.script, self.dice
        dsrs = {}
        for slot in self.slots:
            prefix, count = DSR_FILES[_FILES[slot]], script.arch.dsrs[_FILES[slot]]
            dsrs[slot] = f"{prefix}{dice.randrange(max(1, count - 1))}"
            kept = script.available("dsr", [f"{prefix}{count - 1}"] * (count > 1))
            if self.request.background and self._written_back(slot):
                if kept:
                    dsrs[slot] = script.claim("dsr", kept)
                    self.held.append(("dsr", dsrs[slot]))
                else:
                    self.options[slot].pop("save", None)
                    if self.options[slot].pop("step", None):
                        self.extent = self.request.elements
        if {"dest", "src0"} <= set(self.memory) and dice.chance(0.25):
            if "step" not in self.options["dest"]:
                dsrs["dest"] = dsrs["src0"]
        elif "dest" in self.memory and not self._written_back("dest") and dice.chance(0.15):
            other = f"{DSR_FILES[1]}{dice.randrange(max(1, script.arch.dsrs[1] - 1))}"
            dsrs["dest"] = dsrs["dest"] if other in dsrs.values() else other
        return dsrs

    def _written_back(self, slot: str) -> bool:
        return bool({"save", "step"} & self.options[slot].keys())

    def _choose_extents(self, dsrs: dict[str, str]) -> dict[str, int]:
        """One DSR gives the length. Those before it are to be passed over, and the rest ignored."""
        script, dice = self.script, self.dice
        slots = [s for s in self.slots if s != "dest" or dsrs[s] != dsrs.get("src0")]
        step = next((at for at, slot in enumerate(slots) if "step" in self.options[slot]), None)
        ends_early = self.extent and (step is not None or self.request.ending)
        if ends_early and dice.chance(0.4):
            self.extent = ENDLESS
        giver = 0
        if script.length_mode and (not self.extent or dice.chance(0.25)):
            last = len(slots) - 1 if step is None else step
            giver = dice.randint(0, last) if self.extent else last
        script.note(Mechanism.EXTENT_PASSED_OVER, giver)
        if script.length_mode and self.extent == ENDLESS and giver != step:
            script.note(Mechanism.ENDLESS, slots[giver] in self.ports)  # memory may have a loop 1
        extents = dict.fromkeys(slots[:giver], 0) | {slots[giver]: self.extent}
        for slot in slots[giver + 1 :]:
            other = dice.pick(dice.length(), dice.length(), 0, ENDLESS)
            extents[slot] = self.extent if dice.chance(0.8) else other
        return extents

    def _load_dsrs(self, dsrs: dict[str, str], extents: dict[str, int]) -> None:
        script = self.script
        walk: Walk | None = None
        for slot in self.slots:
            dsr, options = dsrs[slot], self.options[slot]
            if slot == "dest" and dsr == dsrs.get("src0"):
                options.clear()
                script.note(Mechanism.IN_PLACE)
                continue
            extent = extents[slot]
            if slot in self.ports:
                self._load(dsr, *self._port(slot), extent)
            elif self.request.table:
                self._load(dsr, "mem", f"li t5, {self.request.table}", extent)
            else:
                size = getattr(self.instruction.operation, slot).size
                reach = self.request.elements * (self.repeats if self._written_back(slot) else 1)
                if self.request.background and self._written_back(slot):
                    reach += _AFTERWARDS
                    self.afterwards += _carry_on(script.arch, dsr, size)
                near, walk = walk, random_walk(script, reach, size, walk)
                base = walk.first - 2 * self.index * ("indexed" in options)
                self._load(dsr, "mem", walk.region.load("t5", base), extent)
                walk.describe(script, dsr, size)
                script.note(Mechanism.OVERLAP, slot == "dest" and near and walk.overlaps(near))
            if options:
                script.emit(f"dsr.options {dsr}, {keywords(options)}")
        indexed = any("indexed" in each for each in self.options.values())
        if script.arch.indexing and (indexed or self.request.index is not None):
            script.emit(f"li t6, {self.index}", "t.index t6")

    def _port(self, slot: str) -> tuple[str, str]:
        script, port = self.script, self.ports[slot]
        if port.color is None:
            return "fifo", f"li t5, {port.number}"
        by_queue = self.dice.chance(0.2)
        if slot != "dest":
            by_queue &= script.input_colors.get(port.number) == port.color
        elif by_queue:
            binding = reg.QUEUE_BINDING.pack(color=port.color, bound=1)
            script.set(reg.OUTPUT_QUEUE, port.number, binding)
        script.note(Mechanism.BOUND_COLOR, by_queue)
        channel = CHANNEL.pack(color=NO_COLOR if by_queue else port.color, queue=port.number)
        return "out" if slot == "dest" else "in", f"li t5, {channel:#x}"

    def _load(self, dsr: str, kind: str, load_base: str, extent: int) -> None:
        late = self.dice.weighted({None: 18, "base": 1, "extent": 1})
        junk = self.dice.getrandbits(7) << 24 if self.dice.chance(0.05) else 0
        base, count = ("gp" if late == "base" else "t5"), ("gp" if late == "extent" else "t6")
        self.script.emit(load_base, f"li t6, {junk | extent}", f"dsr.{kind} {dsr}, {base}, {count}")
        if late:
            self.script.emit(f"dsr.{late} {dsr}, {'t5' if late == 'base' else 't6'}")

    def _give_settings(self, thread: int, dsrs: dict[str, str]) -> None:
        script, dice = self.script, self.dice
        wakes: list[Options] = [{"activate": dice.pick(script.resume, script.waker)}]
        wakes += [{"unblock": script.gate}, wakes[0] | {"unblock": script.gate}]
        settings = dice.choice(wakes) | (self.request.ending or {})
        queues = [port.number for port in self.ports.values() if port.color is not None]
        if queues[:1] != [thread] or dice.chance(0.2):
            settings["thread"] = thread
        if script.arch.priorities and dice.chance(0.6):
            settings["priority"] = dice.pick("low", "medium", "high")
            script.note(Mechanism.PRIORITY)
        script.emit(f"t.async {keywords(settings)}")
        if dice.chance(0.25):
            script.emit(f"dsr.async {dice.choice(list(dsrs.values()))}")
            script.note(Mechanism.SETTINGS_IN_DSR)
        script.note(Mechanism.MICROTHREAD)
        script.note(Mechanism.CONCURRENT_THREADS, any(k == "thread" for k, _ in script.holders))

    def _note(self) -> None:
        script = self.script
        script.notes += self.request.notes
        script.note(Mechanism.DISCARD, self.request.discards)
        script.note(Mechanism.EMPTY_OPERATION, not self.extent)
        operation = self.instruction.operation
        script.note(Mechanism.BF16, script.bf16 and operation.name.endswith("h"))
        for options in self.options.values():
            for name, value in options.items():
                mechanism = Mechanism.__members__.get(
                    f"{value if name == 'wavelets' else name}".upper()
                )
                script.notes += [mechanism] if mechanism else []
