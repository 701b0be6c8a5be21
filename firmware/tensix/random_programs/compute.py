"""Acts of the unpackers, the matrix unit and the packer."""

from waferlab.firmware.tensix.commands import (
    DST_SLOTS,
    SCRATCH,
    TILE_SIDE,
    Format,
    Op,
    Shape,
    Src,
)
from waferlab.firmware.tensix.cores import WORD_BYTES, Core
from waferlab.firmware.tensix.formats import DataFormat
from waferlab.firmware.tensix.random_programs import buffers
from waferlab.firmware.tensix.random_programs.stage import Stage, Worker, place_in

_OPS = {
    Op.MATMUL: 3,
    Op.ADD: 1.5,
    Op.SUBTRACT: 1,
    Op.MULTIPLY: 2,
    Op.COPY: 3,
    Op.MAX: 2,
    Op.MOVE: 1,
}
_UNPACKED = {Format.BF16: 3, Format.FP32: 3, Format.BFP8: 2, Format.HIGH: 0.5, Format.LOW: 0.5}
_STORED_AS = {Format.BF16: DataFormat.Float16_b, Format.BFP8: DataFormat.Bfp8_b}


def tile_bytes(fmt: Format, stride: int = 0) -> int:
    """From its first byte to its last."""
    size = _STORED_AS.get(fmt, DataFormat.Float32).tile_bytes
    return (TILE_SIDE - 1) * stride * WORD_BYTES + size // TILE_SIDE if stride else size


def math(worker: Worker, op: Op, **fields: int) -> None:
    """Issue a math command, after whatever lets it have its half of Dst."""
    engine = worker.engine
    if len(engine.committed) == 2 - engine.whole:
        _pack_half(worker)
    worker.script(Core.MATH).issue(op, **{"wide": engine.wide, "whole": engine.whole} | fields)


def some_tile(worker: Worker, *, written: float, scratch: float = 0.1) -> int:
    """A tile of the math queue's half. `written` is the chance that it holds something."""
    dice, engine = worker.dice, worker.engine
    if dice.chance(scratch):
        return SCRATCH
    if engine.written and dice.chance(written):
        return dice.choice(engine.written) >> engine.wide
    return dice.randrange(tiles_in_half(worker))


def tiles_in_half(worker: Worker) -> int:
    return DST_SLOTS // 2 << worker.engine.whole >> worker.engine.wide


def mark_written(worker: Worker, tile: int) -> None:
    if tile != SCRATCH:
        worker.engine.written.append(tile << worker.engine.wide)


def calculate(worker: Worker, op: Op, **given: int) -> None:
    """Issue a command of the matrix unit, and unpack what it needs."""
    dice, engine = worker.dice, worker.engine
    fields = {
        "tile": some_tile(worker, written=0.9 if op is Op.MOVE else 0.6),
        "keep": dice.pick(0, 0, 1, 2, 3),
        "shape": dice.choice(list(Shape)[1:]) if op is Op.MAX or dice.chance(0.4) else Shape.WHOLE,
        "accumulate": dice.chance(0.6),
        "fidelity": dice.randrange(4),
        "transpose": dice.chance(0.3),
    }
    if op in (Op.COPY, Op.MOVE):
        fields["src"] = dice.randint(1, 3 if op is Op.COPY else 2)
    fields |= given
    needed = Src(fields.get("src", Src.A if op is Op.MAX else Src.A | Src.B))
    for src in dice.sample(list(needed), len(needed)):
        if not engine.full_banks[src]:
            unpack(worker, src)
    math(worker, op, **fields)
    worker.script(Core.MATH).note("shapes", f"{op.name} {Shape(fields['shape']).name}")
    if op is not Op.MOVE:
        mark_written(worker, fields["tile"])
        for src in needed & ~Src(fields["keep"]):
            engine.full_banks[src] -= 1


def unpack(worker: Worker, src: Src, fmt: Format | None = None) -> None:
    dice, regions, script = worker.dice, worker.regions, worker.script(Core.UNPACK)
    worker.engine.full_banks[src] += 1
    if fmt is None and dice.chance(0.05):
        script.issue(Op.GRANT, src=src)
        return
    fmt = dice.weighted(_UNPACKED) if fmt is None else fmt
    own = regions.tiles.get(fmt, regions.tiles[Format.FP32])
    region = dice.choices((own, regions.busy, range(worker.arch.l1_bytes)), (16, 2, 1))[0]
    script.issue(Op.UNPACK, src=src, **_in_l1(worker, fmt, region))
    script.note("formats", f"unpack {fmt.name}")
    _pass_pages(worker, Core.UNPACK)


def matrix_work(_: Stage, worker: Worker) -> None:
    dice, engine = worker.dice, worker.engine
    for _turn in range(dice.randint(1, 3)):
        for src in Src:
            if engine.full_banks[src] < 2 and dice.chance(0.3):
                unpack(worker, src)
        if dice.chance(0.1):
            engine.wide ^= 1
        calculate(worker, dice.weighted(_OPS))


def hand_to_packer(_: Stage, worker: Worker) -> None:
    dice, engine = worker.dice, worker.engine
    if not engine.written:
        copy_exactly(worker, some_tile(worker, written=0, scratch=0))
    math(worker, Op.COMMIT, wide=dice.getrandbits(1))
    engine.committed.append(engine.written)
    engine.written = []
    if dice.chance(0.5):
        _pack_half(worker)
    if dice.chance(0.5):
        math(worker, Op.ACQUIRE, wide=dice.getrandbits(1))


def copy_exactly(worker: Worker, tile: int) -> None:
    """Fill a tile of Dst, in all its bits."""
    for src, fmt in (Src.A, Format.FP32), (Src.B, Format.LOW):
        if not worker.engine.full_banks[src]:
            unpack(worker, src, fmt)
    calculate(worker, Op.COPY, tile=tile, src=Src.A | Src.B, shape=Shape.WHOLE, keep=0)


def pack_the_rest(worker: Worker) -> None:
    while worker.engine.committed:
        _pack_half(worker)


def _pack_half(worker: Worker) -> None:
    dice, engine, script = worker.dice, worker.engine, worker.script(Core.PACK)
    written = engine.committed.pop(0)
    if dice.chance(0.5):
        script.issue(Op.WAIT, whole=engine.whole)
    for _ in range(dice.randint(0, 4)):
        wide = engine.wide ^ dice.chance(0.15)
        slot = (
            dice.choice(written)
            if dice.chance(0.9)
            else dice.randrange(DST_SLOTS // 2 << engine.whole)
        )
        fmt = dice.pick(Format.BF16, Format.FP32, Format.BFP8)
        script.issue(
            Op.PACK,
            wide=wide,
            whole=engine.whole,
            tile=slot >> wide,
            relu=dice.chance(0.25),
            accumulate=fmt is not Format.BFP8 and dice.chance(0.4),
            **_in_l1(
                worker, fmt, worker.regions.busy if dice.chance(0.85) else worker.regions.open
            ),
        )
        script.note("formats", f"pack {fmt.name}")
        _pass_pages(worker, Core.PACK)
    script.issue(Op.RELEASE, whole=engine.whole)


def _pass_pages(worker: Worker, role: Core) -> None:
    """A PUSH or a POP right behind a command must wait for it."""
    channels = [each for each in worker.channels if role in (each.producer, each.consumer)]
    if channels and worker.dice.chance(0.3):
        buffers.hand_over(worker, worker.dice.choice(channels))


def _in_l1(worker: Worker, fmt: Format, region: range) -> dict[str, int]:
    dice, stride = worker.dice, 0
    if fmt is not Format.BFP8 and dice.chance(0.35):
        most = (len(region) - tile_bytes(fmt) // TILE_SIDE) // ((TILE_SIDE - 1) * WORD_BYTES)
        stride = dice.pick(dice.randint(1, 9), 4, 8, most, dice.randint(1, most))
    address = place_in(dice, region, tile_bytes(fmt, stride), WORD_BYTES)
    if fmt is Format.BFP8 and dice.chance(0.7):  # where the constants have exponents
        address -= (address - region.start) % 1024 // 64 * 64
    return {"format": fmt, "stride": stride, "address": address}
