"""Coordinates and sets of workers, which Metalium calls cores, and how work is split among them."""

from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass
from itertools import groupby, islice

from waferlab.cosim.tensix.sdk.checks import expect, expect_each, whole, wholes
from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import MAX_MESH_SIDE, PE


class CoreCoord:
    def __init__(self, x: "int | Core", y: int | None = None) -> None:
        pair = x.pe if isinstance(x, CoreCoord) else x if y is None else (x, y)
        numbers = wholes("a core's coordinates", pair)
        if len(numbers) != 2 or not all(0 <= each <= MAX_MESH_SIDE for each in numbers):
            raise InputError(f"a core has two coordinates from 0 to {MAX_MESH_SIDE}, not {pair}")
        self.x, self.y = numbers

    @property
    def pe(self) -> PE:
        return self.x, self.y

    def __eq__(self, other: object) -> bool:
        return self.pe == (other.pe if isinstance(other, CoreCoord) else other)

    def __hash__(self) -> int:
        return hash(self.pe)

    def __repr__(self) -> str:
        return f"{self.x}-{self.y}"


Core = CoreCoord | PE


@dataclass(frozen=True, kw_only=True)
class CoreGrid:
    x: int
    y: int

    @property
    def num_cores(self) -> int:
        return self.x * self.y


@dataclass(init=False, unsafe_hash=True)
class CoreRange:
    """A rectangle that includes both of its corners."""

    start: CoreCoord
    end: CoreCoord

    def __init__(self, start: Core, end: Core) -> None:
        self.start, self.end = CoreCoord(start), CoreCoord(end)
        if self.end.x < self.start.x or self.end.y < self.start.y:
            raise InputError(f"the core range {self} ends before it starts")

    def grid_size(self) -> CoreCoord:
        return CoreCoord(self.end.x - self.start.x + 1, self.end.y - self.start.y + 1)

    def contains(self, other: "Core | CoreRange | CoreRangeSet") -> bool:
        return CoreRangeSet([self]).contains(other)

    def workers(self, row_wise: bool = True) -> list[PE]:
        xs, ys = range(self.start.x, self.end.x + 1), range(self.start.y, self.end.y + 1)
        return [(x, y) for y in ys for x in xs] if row_wise else [(x, y) for x in xs for y in ys]

    def __repr__(self) -> str:
        return f"[{self.start} - {self.end}]"


class CoreRangeSet:
    """Rectangles that do not overlap. Their order counts, and a Python set of them is sorted."""

    def __init__(self, core_ranges: Iterable[CoreRange]) -> None:
        self._ranges = expect_each("core_ranges", core_ranges, CoreRange)
        if isinstance(core_ranges, Set):
            self._ranges.sort(key=lambda each: (each.start.pe, each.end.pe))
        if len({*self.workers()}) < self.num_cores():
            raise InputError(f"the core ranges {self} overlap")

    def ranges(self) -> list[CoreRange]:
        return [*self._ranges]

    def size(self) -> int:
        return len(self._ranges)

    def empty(self) -> bool:
        return not self._ranges

    def num_cores(self) -> int:
        return len(self.workers())

    def workers(self, row_wise: bool = True) -> list[PE]:
        return [pe for each in self._ranges for pe in each.workers(row_wise)]

    def bounding_box(self) -> CoreRange:
        if self.empty():
            raise InputError("an empty CoreRangeSet has no bounding box")
        xs, ys = zip(*self.workers(), strict=True)
        return CoreRange((min(xs), min(ys)), (max(xs), max(ys)))

    def contains(self, other: "Core | CoreRange | CoreRangeSet") -> bool:
        if isinstance(other, CoreRange | CoreRangeSet):
            return {*other.workers()} <= {*self.workers()}
        return CoreCoord(other).pe in self.workers()

    def merge(self, other: "CoreRangeSet") -> "CoreRangeSet":
        return _covering({*self.workers(), *other.workers()})

    def subtract(self, other: "CoreRangeSet") -> "CoreRangeSet":
        taken = {*other.workers()}
        parts = (_covering({*each.workers()} - taken) for each in self._ranges)
        return CoreRangeSet([each for part in parts for each in part.ranges()])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CoreRangeSet) and self._ranges == other._ranges

    def __hash__(self) -> int:
        return hash(tuple(self._ranges))

    def __repr__(self) -> str:
        return f"{{{', '.join(map(str, self._ranges))}}}"


def _rectangles(workers: Iterable[PE], row_wise: bool) -> Iterator[CoreRange]:
    """Join runs along each row or column, and then equal runs that lie side by side."""

    def turned(x: int, y: int) -> PE:
        return (x, y) if row_wise else (y, x)

    found: list[list[int]] = []  # the first and last place in a line, and the first and last line
    places = enumerate(turned(*each) for each in workers)
    for (line, _), run in groupby(places, lambda each: (each[1][1], each[1][0] - each[0])):
        along = [place[0] for _, place in run]
        ends = [along[0], along[-1]]
        if above := [each for each in found if each[:2] == ends and each[3] == line - 1]:
            above[0][3] = line
        else:
            found.append([*ends, line, line])
    for first, last, top, bottom in found:
        yield CoreRange(turned(first, top), turned(last, bottom))


def _covering(workers: set[PE]) -> CoreRangeSet:
    return CoreRangeSet({*_rectangles(sorted(workers, key=lambda pe: pe[::-1]), row_wise=True)})


def _part(cores: CoreRangeSet, first: int, count: int, row_wise: bool) -> CoreRangeSet:
    """`count` of the cores, from number `first` on."""
    if not 0 <= count <= cores.num_cores() - first:
        raise InputError(f"{cores} has no {count} cores from its core number {first} on")
    chosen = {*cores.workers(row_wise)[first : first + count]}
    parts = (filter(chosen.__contains__, each.workers(row_wise)) for each in cores.ranges())
    return CoreRangeSet([each for part in parts for each in _rectangles(part, row_wise)])


def whole_grid(size: Core | CoreGrid) -> CoreRangeSet:
    width, height = (size.x, size.y) if isinstance(size, CoreGrid) else CoreCoord(size).pe
    return CoreRangeSet([CoreRange((0, 0), (width - 1, height - 1))])


def corerange_to_cores(
    core_range_set: CoreRangeSet, max_cores: int | None = None, row_wise: bool = False
) -> list[CoreCoord]:
    workers = expect("core_range_set", core_range_set, CoreRangeSet).workers(row_wise)
    return [*map(CoreCoord, islice(workers, max_cores))]


def grid_to_cores(*arguments: "int | Core", row_wise: bool = False) -> list[CoreCoord]:
    """Takes a number of cores with a grid's width and height, or else two corners."""
    match arguments:
        case (int(count), int(width), int(height), *rest):
            row_wise = bool(rest[0]) if rest else row_wise
            cores = num_cores_to_corerangeset(count, (width, height), row_wise)
        case (CoreCoord() | (_, _) as start, CoreCoord() | (_, _) as end, *rest):
            row_wise = bool(rest[0]) if rest else row_wise
            cores = CoreRangeSet([CoreRange(start, end)])
        case _:
            raise InputError("grid_to_cores takes a count, a width and a height, or two corners")
    return corerange_to_cores(cores, row_wise=row_wise)


def num_cores_to_corerangeset(
    target_num_cores: int, grid_size: Core, row_wise: bool = False
) -> CoreRangeSet:
    return _part(whole_grid(grid_size), 0, target_num_cores, row_wise)


def num_cores_to_corerangeset_in_subcoregrids(
    start_core: Core, target_num_cores: int, sub_core_grids: CoreRangeSet, row_wise: bool = False
) -> CoreRangeSet:
    if not sub_core_grids.contains(start_core):
        raise InputError(f"{sub_core_grids} lacks the core {start_core}")
    first = sub_core_grids.workers(row_wise).index(CoreCoord(start_core).pe)
    return _part(sub_core_grids, first, target_num_cores, row_wise)


def split_work_to_cores(
    core_grid: CoreRangeSet | Core | None = None,
    units_to_divide: int | None = None,
    row_wise: bool = False,
    *,
    grid_size: Core | None = None,
) -> tuple[int, CoreRangeSet, CoreRangeSet, CoreRangeSet, int, int]:
    """How many cores work, and which; their two groups; and the units of a core in each group."""
    grid = grid_size if core_grid is None else core_grid
    units = whole("units_to_divide", units_to_divide)
    if grid is None or units < 0:
        raise InputError("split_work_to_cores needs a grid, and no less than 0 units")
    cores = grid if isinstance(grid, CoreRangeSet) else whole_grid(grid)
    if cores.empty():
        raise InputError("work cannot be split among no cores")
    count = min(units, cores.num_cores())
    used, nobody = _part(cores, 0, count, row_wise), CoreRangeSet([])
    share, busier = divmod(units, max(count, 1))
    if not busier:
        return count, used, used, nobody, share, 0
    groups = _part(cores, 0, busier, row_wise), _part(cores, busier, count - busier, row_wise)
    return count, used, *groups, share + 1, share
