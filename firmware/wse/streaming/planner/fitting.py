"""Fitting a graph's steps to a mesh, and choosing the mesh."""

from collections import Counter
from functools import cached_property

from waferlab.firmware.errors import InputError
from waferlab.firmware.graph.nodes import DType, Graph, Origin
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.streaming.firmware import first_free
from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.plan import Plan
from waferlab.firmware.wse.streaming.planner.lowering import lower
from waferlab.firmware.wse.streaming.planner.memory import Lifetimes
from waferlab.firmware.wse.streaming.planner.recomputing import recomputed
from waferlab.firmware.wse.streaming.planner.scheduling import needed, scheduled
from waferlab.firmware.wse.systems import SYSTEMS

_LARGEST_MESH = max((each.fabric for each in SYSTEMS.values()), key=lambda size: size[0] * size[1])
# The engine simulates 4 x 4 PEs at once.
_LENGTHS = 4, 8, 12, 16, 20, 24, 32, 40, 48, 64, 80, 96, 128, 160, 192, 256, 384, 512, 640, 896
# Roughly fitted to runs of a small transformer and a small CNN
_LINE_COST = 4  # to start on a line, in elements
_DOUBLING_WIDTH = 12  # at which sums along the rows take as long as the rest
_SPAN_COST = 1.3  # the factor by which samples that span rows slow a step


class DoesNotFit(InputError):
    """`needed` and `has` are bytes of one PE's SRAM, code included."""

    def __init__(self, message: str, needed: int = 0, has: int = 0) -> None:
        super().__init__(message)
        self.needed, self.has = needed, has


def plan(graph: Graph, target: Target, *, must_fit: bool = True) -> Plan:
    """Without `must_fit`, a plan that is too large has addresses beyond the SRAM."""
    fitting = _Fitting(graph, target.arch, target.wafers)
    made = fitting.plan(target)
    if must_fit and made.bytes_used > target.arch.sram_bytes:
        better = fitting.quickest()
        raise fitting.refusal(made, better.target if better else None)
    return made


def choose_plan(graph: Graph, arch: Arch, wafers: int, mesh: tuple[int, int] | None) -> Plan:
    """A plan for that mesh, or else for one that has room and simulates quickly."""
    if mesh is not None:
        return plan(graph, Target(arch, *mesh, wafers))
    fitting = _Fitting(graph, arch, wafers)
    if (made := fitting.quickest()) is None:
        raise fitting.refusal(fitting.plan(Target(arch, *_LARGEST_MESH, wafers)), None)
    return made


class _Fitting:
    """The steps do not depend on the mesh, but for the choice of whether to compute again."""

    def __init__(self, graph: Graph, arch: Arch, wafers: int) -> None:
        self.arch, self.wafers, self.half = arch, wafers, _half_format(graph)
        self.lowered = lower(graph, wafers)
        self.steps = needed(self.lowered.steps)
        self.room = arch.sram_bytes - first_free(arch)

    @cached_property
    def fast(self) -> Lifetimes:
        return Lifetimes(scheduled(self.steps))

    @cached_property
    def thrifty(self) -> Lifetimes:
        return Lifetimes(scheduled(needed(recomputed(self.steps))))

    def plan(self, target: Target) -> Plan:
        """The fast one if it fits, and otherwise whichever needs less."""
        lifetimes = self._roomy(target)
        offsets, size = lifetimes.pack(target, self.room)
        if size > self.room and lifetimes is self.fast:
            other = self.thrifty.pack(target, self.room)
            if other[1] < size:
                lifetimes, (offsets, size) = self.thrifty, other
        base = first_free(self.arch)
        for buffer, offset in zip(lifetimes.buffers, offsets.tolist(), strict=True):
            buffer.address = base + offset
        _, outputs, gradients = self.lowered
        return Plan(target, lifetimes.steps, outputs, gradients, self.half, base + size)

    def quickest(self) -> Plan | None:
        """Of the meshes with room, and at most twice the PEs of the least, that with least work."""
        left = [each for each in self._meshes() if self._roomy(each).peak(each) <= self.room]
        while left:
            small = (each for each in left if _area(each) <= 2 * _area(left[0]))
            target = min(small, key=lambda each: _work(self._roomy(each), each))
            if (made := self.plan(target)).bytes_used <= self.arch.sram_bytes:
                return made
            left.remove(target)  # the gaps between its buffers were too much
        return None

    def refusal(self, made: Plan, better: Target | None) -> DoesNotFit:
        target, has = made.target, self.arch.sram_bytes
        lifetimes = Lifetimes(made.steps)
        peak = int(lifetimes.demand(target).argmax())
        sizes = Counter[str]()
        for buffer, size in lifetimes.live(target, peak):
            sizes[_maker(buffer.node.origin._replace(place=""))] += size
        largest = ", ".join(f"{size:,} bytes from {name}" for name, size in sizes.most_common(3))
        origin = made.steps[peak].origin
        where = f"the {'backward' if origin.backward else 'forward'} pass of {_maker(origin)}"
        advice = "No wafer is large enough. Use a smaller batch or model, or more wafers."
        if better:
            advice = (
                f"It fits on {better.width}x{better.height} PEs. "
                "A smaller batch or more wafers would also help."
            )
        return DoesNotFit(
            f"the step does not fit on {target.width}x{target.height} PEs: each needs "
            f"{made.bytes_used:,} bytes and has {has:,}, which is {made.bytes_used - has:,} too "
            f"few. The peak is in {where}, and the largest tensors there are {largest}. {advice}",
            made.bytes_used,
            has,
        )

    def _roomy(self, target: Target) -> Lifetimes:
        if self.fast.peak(target) <= self.room:
            return self.fast
        return min(self.fast, self.thrifty, key=lambda each: each.peak(target))

    def _meshes(self) -> list[Target]:
        widths, heights = ([*(n for n in _LENGTHS if n < most), most] for most in _LARGEST_MESH)
        meshes = [Target(self.arch, x, y, self.wafers) for x in widths for y in heights]
        return sorted(meshes, key=_area)


def _area(target: Target) -> int:
    return target.width * target.height


def _work(lifetimes: Lifetimes, target: Target) -> float:
    """A rough measure of the tile-cycles, by which to compare meshes."""
    uses = Counter(each.layout for step in lifetimes.steps for each in step.reads + step.writes)
    work = 0.0
    for layout, times in uses.items():
        lines, pitch = target.block(layout)
        spans = layout.tokens is not None and layout.batched and target.spread(layout).span > 1
        work += times * lines * (pitch + _LINE_COST) * (_SPAN_COST if spans else 1)
    return work * _area(target) * (1 + target.width / _DOUBLING_WIDTH)


def _maker(origin: Origin) -> str:
    operation = origin.operation or "an operation"
    layer = f" in {origin.layer}" if origin.layer else ""
    return f"{operation}{layer}" + (f" ({origin.place})" if origin.place else "")


def _half_format(graph: Graph) -> DType:
    halves = {node.dtype: node for node in reversed(graph.nodes()) if node.dtype.is_half}
    if len(halves) > 1:
        uses = " and ".join(f"{kind} for {_maker(node.origin)}" for kind, node in halves.items())
        raise InputError(f"a step can use only one 16-bit format, and this one uses {uses}")
    return next(iter(halves), DType.F16)
