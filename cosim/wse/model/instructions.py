"""What the tensor, descriptor and task instructions do."""

from collections.abc import Callable

from waferlab.cosim.riscv.core import Core, Fields
from waferlab.cosim.riscv.operations import WORD_MASK
from waferlab.cosim.wse.model.dsr import Dsr, Loop, Options, Ring, Settings
from waferlab.cosim.wse.model.fifos import Fifo, FifoMode
from waferlab.cosim.wse.model.state import TileState
from waferlab.cosim.wse.model.tasks import Tasks
from waferlab.cosim.wse.model.tensor_instruction import make_thread
from waferlab.firmware.riscv.isa import Instruction
from waferlab.firmware.wse.instructions import EXTENT_BITS, LOOPS, Descriptor, TensorInstruction

Action = Callable[[TileState, Core, Fields], None]


def execute(tile: TileState, core: Core, instruction: Instruction, fields: Fields) -> None:
    if isinstance(instruction, TensorInstruction):
        tile.threads.start(make_thread(tile, core, instruction.operation, fields))
        tile.async_settings = None
    else:
        _CONTROL[instruction.name](tile, core, fields)


def _low(core: Core, register: int, bits: int = 16) -> int:
    return core.registers[register] & (1 << bits) - 1


def _load_dsr(kind: Descriptor) -> Action:
    def act(tile: TileState, core: Core, fields: Fields) -> None:
        base, extent = _low(core, fields["rs1"]), _low(core, fields["rs2"], EXTENT_BITS)
        tile.descriptors.dsrs[fields["dsr"]] = Dsr(kind, base, extent)

    return act


def _set_field(name: str, bits: int = 16) -> Action:
    return lambda tile, core, fields: setattr(
        tile.descriptors.dsrs[fields["dsr"]], name, _low(core, fields["rs1"], bits)
    )


def _set_loop(level: int) -> Action:
    def act(tile: TileState, core: Core, fields: Fields) -> None:
        dsr = tile.descriptors.dsrs[fields["dsr"]]
        dsr.loops[level] = Loop(_low(core, fields["rs1"]), _low(core, fields["rs2"]))
        dsr.to_count[level] = dsr.loops[level].turns_at
        if level == 0:
            dsr.ring = None

    return act


def _set_ring(tile: TileState, core: Core, fields: Fields) -> None:
    dsr = tile.descriptors.dsrs[fields["dsr"]]
    dsr.ring = Ring(_low(core, fields["rs1"]) & ~1, _low(core, fields["rs2"]))
    dsr.loops[0], dsr.to_count[0] = Loop(), 0


def _set_options(tile: TileState, core: Core, fields: Fields) -> None:
    tile.descriptors.dsrs[fields["dsr"]].options = Options(
        *(fields.get(name, 0) for name in Options._fields)
    )


def _move_settings(tile: TileState, core: Core, fields: Fields) -> None:
    tile.descriptors.dsrs[fields["dsr"]].settings, tile.async_settings = tile.async_settings, None


def _init_fifo(tile: TileState, core: Core, fields: Fields) -> None:
    fifos, number = tile.descriptors.fifos, fields["fifo"]
    for end in (fifos[number].reading, fifos[number].writing):
        tile.threads.check_unused(number, end)
    fifos[number] = Fifo(number, _low(core, fields["rs1"]) & ~1, _low(core, fields["rs2"]) & ~1)


def _set_fifo_mode(tile: TileState, core: Core, fields: Fields) -> None:
    tile.descriptors.fifos[fields["fifo"]].mode = FifoMode(
        *map(fields.__getitem__, FifoMode._fields)
    )


def _on_task(verb: Callable[[Tasks, int], None]) -> Action:
    return lambda tile, core, fields: verb(
        tile.tasks, core.registers[fields["rs1"]] + fields["imm"] & WORD_MASK
    )


def _end_task(tile: TileState, core: Core, fields: Fields) -> None:
    core.stop()
    tile.tasks.running = False
    tile.async_settings = None


def _host_done(tile: TileState, core: Core, fields: Fields) -> None:
    tile.tasks.busy = False


def _next_random(tile: TileState, core: Core, fields: Fields) -> None:
    state = tile.random
    state ^= state << 13 & WORD_MASK
    state ^= state >> 17
    tile.random = state ^ state << 5 & WORD_MASK


def _set_index(tile: TileState, core: Core, fields: Fields) -> None:
    tile.descriptors.index = _low(core, fields["rs1"])


def _make_async(tile: TileState, core: Core, fields: Fields) -> None:
    tile.async_settings = Settings(**fields)


_CONTROL: dict[str, Action] = {
    "dsr.mem": _load_dsr(Descriptor.MEMORY),
    "dsr.in": _load_dsr(Descriptor.FABRIC_IN),
    "dsr.out": _load_dsr(Descriptor.FABRIC_OUT),
    "dsr.fifo": _load_dsr(Descriptor.FIFO),
    "dsr.base": _set_field("base"),
    "dsr.extent": _set_field("extent", EXTENT_BITS),
    "dsr.stride": _set_field("stride"),
    "dsr.async": _move_settings,
    "dsr.ring": _set_ring,
    **{f"dsr.loop{loop}": _set_loop(level) for level, loop in enumerate(LOOPS)},
    "dsr.options": _set_options,
    "fifo.init": _init_fifo,
    "fifo.mode": _set_fifo_mode,
    "task.activate": _on_task(Tasks.activate),
    "task.block": _on_task(Tasks.block),
    "task.unblock": _on_task(Tasks.unblock),
    "task.end": _end_task,
    "host.done": _host_done,
    "rand.next": _next_random,
    "t.index": _set_index,
    "t.async": _make_async,
}
