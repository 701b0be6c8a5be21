"""Acts of the vector unit."""

from waferlab.firmware.tensix.commands import (
    OPERANDS,
    SCRATCH,
    VECTOR_PROGRAM,
    VECTOR_REGISTERS,
    Function,
    Immediate,
    Op,
    Shape,
)
from waferlab.firmware.tensix.cores import Core
from waferlab.firmware.tensix.random_programs import compute
from waferlab.firmware.tensix.random_programs.stage import Stage, Worker

_STORES = (Function.STORE, Function.STORE_RAW)
_CALCULATED = [each for each in Function if each >= Function.INDEX] + [Function.FMA] * 5
_SIGN, _ONE = 0x8000_0000, 0x3F80_0000


class Lanes:
    """A vector program, as it is being written. Every result is folded into a checksum."""

    def __init__(self, worker: Worker) -> None:
        self._worker, self._dice = worker, worker.dice
        self.checksum, *self._registers = self._dice.sample(range(VECTOR_REGISTERS), 7)
        self._written: list[int] = []
        self.length = 0

    def define(self, function: Function, **given: int) -> int:
        """Operands that are not given are earlier results, or a constant. Returns `d`."""
        dice, worker, operands = self._dice, self._worker, OPERANDS[function]
        fields = {name: dice.choice(self._written[-3:] + self._written) for name in operands}
        fields |= {"d": dice.choice(self._registers), "immediate": Immediate.NONE}
        if "value" not in given:
            fields["value"] = dice.pick(dice.word(), dice.word(), dice.randrange(34), _ONE)
        free = [name for name in "abc" if name not in given and (name != "a" or len(operands) != 1)]
        if free and dice.chance(0.3):
            fields["immediate"] = Immediate[dice.choice(free).upper()]
        fields |= given
        script, engine = worker.script(Core.MATH), worker.engine
        script.issue(Op.DEFINE, function=function, wide=engine.wide, whole=engine.whole, **fields)
        script.note("functions", function.name)
        self.length += 1
        if function not in _STORES and fields["d"] != self.checksum:
            self._written.append(fields["d"])
        return fields["d"]

    def load(self, tile: int) -> int:
        return self.define(Function.LOAD, value=tile)

    def store(self, register: int, tile: int, function: Function | None = None) -> None:
        self.define(function or self._dice.choice(_STORES), a=register, value=tile)
        compute.mark_written(self._worker, tile)

    def with_constant(self, function: Function, a: int, value: int) -> int:
        return self.define(function, a=a, immediate=Immediate.B, value=value)

    def calculate(self) -> int:
        dice, a, b = self._dice, *self._dice.choices(self._written, k=2)
        if dice.chance(0.06):  # the rounding error of a product, which cancels nearly all its bits
            spare = dice.choice([each for each in self._registers if each not in (a, b)])
            plain = {"a": a, "b": b, "negate_product": 0}
            self.define(Function.FMA, d=spare, immediate=Immediate.C, value=0, **plain)
            return self.define(Function.FMA, c=spare, negate_c=1, **plain)
        if dice.chance(0.06):  # few values, so that comparisons find equals, zeros and NaNs
            mask = dice.pick(_SIGN | 1, 0x8080_0000, 0xFFC0_0000, 0x8000_001F, 0x81FF_FF81)
            return self.with_constant(Function.AND, a, mask)
        if dice.chance(0.04):  # integers of every length
            return self.define(Function.SHIFT_SIGNED, a=a, b=self.define(Function.INDEX))
        return self.define(dice.choice(_CALCULATED))

    def fold(self, register: int) -> None:
        self.define(Function.ADD, d=self.checksum, a=self.checksum, b=register)


def vector_work(_: Stage, worker: Worker) -> None:
    dice, lanes = worker.dice, Lanes(worker)
    if dice.chance(0.03):
        compute.math(worker, Op.RUN)
        return
    is_full = dice.chance(0.03)
    inputs = [compute.some_tile(worker, written=0.6) for _input in range(dice.randint(1, 3))]
    for tile in inputs:
        if tile << worker.engine.wide not in worker.engine.written and dice.chance(0.9):
            compute.copy_exactly(worker, tile)
    lanes.define(Function.INDEX, d=lanes.checksum)
    for tile in inputs:
        result = lanes.load(tile)
    length = VECTOR_PROGRAM - 6 if is_full else dice.randint(6, 24)
    while lanes.length < length:
        result = lanes.calculate()
        if dice.chance(0.15):
            lanes.store(result, tile := compute.some_tile(worker, written=0.3, scratch=0))
            if dice.chance(0.5):
                lanes.load(tile)
        elif dice.chance(0.85):
            lanes.fold(result)
    while is_full and lanes.length < VECTOR_PROGRAM - 1:
        lanes.fold(result)
    is_wide = worker.engine.wide
    lanes.store(lanes.checksum, compute.some_tile(worker, written=0.3) if is_wide else SCRATCH)
    faces = (
        1 << dice.randrange(4)
        if is_full
        else dice.pick(15, dice.getrandbits(4), 1 << dice.randrange(4))
    )
    compute.math(worker, Op.RUN, faces=faces)


def cancellation(_: Stage, worker: Worker) -> None:
    """The matrix unit adds a result to its own negative, give or take the last bit."""
    dice, lanes = worker.dice, Lanes(worker)
    op, tile = dice.pick(Op.ADD, Op.MULTIPLY, Op.MATMUL), compute.some_tile(worker, written=0)
    same = {"tile": tile, "fidelity": 0, "transpose": 0, "shape": Shape.WHOLE}
    compute.calculate(worker, op, keep=3, accumulate=0, **same)
    step = 1 if worker.engine.wide or tile == SCRATCH else 1 << 16
    steps = lanes.with_constant(Function.AND, lanes.define(Function.INDEX), 3)
    nudge = lanes.define(
        Function.MULTIPLY, d=lanes.checksum, a=steps, immediate=Immediate.B, value=step
    )
    negative = lanes.with_constant(Function.ADD, lanes.load(tile), _SIGN - step)
    lanes.store(lanes.define(Function.ADD, a=negative, b=nudge), tile, Function.STORE_RAW)
    compute.math(worker, Op.RUN, faces=dice.pick(1, 6, 8))
    compute.calculate(worker, op, accumulate=1, **same)
