"""What broadcast, chain-reduce and allreduce share. See collective.s."""

from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from waferlab.firmware import EAST, NORTH, RAMP, SOUTH, WEST, Direction, InputError, Program, Rect
from waferlab.firmware.grid import PE, Indices, Mask
from waferlab.firmware.problems.shapes import check_shape
from waferlab.firmware.wse.assembly import assemble_file
from waferlab.firmware.wse.fabric import directions_in
from waferlab.firmware.wse.kernel import Arrays, Input, Job, Runner, Setting, positive
from waferlab.firmware.wse.kernels import _sums
from waferlab.firmware.wse.kernels._checks import require
from waferlab.firmware.wse.regions import edge_of

SOURCE = Path(__file__).with_name("collective.s")
SETTINGS = {"words": Setting("the vector's length: by default 1, or that of x", positive)}
ON_EACH_PE = {"x": Input("a vector for each PE, as [height, width, words]")}
CORNER = (0, 0)

_COPY_COLOR, _COPY_QUEUE = 4, 1  # the sums have the colors below
_NONE = -1
_CODE_BYTES = 128  # at most, in a chain

Parts = dict[str, Indices]  # for each PE, what collective.s is told; _NONE if it has no such part


def words(job: Job) -> int:
    given = job.inputs["x"].shape[-1:] if "x" in job.inputs else ()
    count: int = job.settings.get("words") or max((1, *given))
    if count > (most := (job.arch.sram_bytes - _CODE_BYTES) // 4):
        raise InputError(f"a PE of {job.arch.name} holds at most {most:,} words, not {count:,}")
    return count


def example_on_each_pe(job: Job, random: np.random.Generator) -> Arrays:
    return {"x": random.standard_normal((job.height, job.width, words(job)), np.float32)}


def build(job: Job, stages: list[_sums.Stage], copy_from: PE | None, alignment: int = 4) -> Program:
    """The stages of a sum, if there are any; and then a broadcast, if it has a root.

    An `alignment` past all the code gives x one address, so that the host can copy it all at once.
    """
    check_shape(job, "x", (job.height, job.width, words(job)) if stages else (words(job),))
    arch, program = job.arch, Program(job.width, job.height, job.arch)
    require(job, "program colors", has=arch.program_colors, needs=_COPY_COLOR + bool(copy_from))
    if not arch.unbound_depth:
        needs = 1 + max((stage.queue for stage in stages), default=_COPY_QUEUE)
        require(job, "input queues", has=len(arch.input_queues), needs=needs)
    parts: Parts = defaultdict(lambda: np.full((job.height, job.width), _NONE))
    for number, stage in enumerate(stages):
        _route_sums(program, parts, number, stage)
    if copy_from and job.width * job.height > 1:
        _route_copies(program, parts, copy_from)

    common = dict.fromkeys(("SUM_OUT", "ADVANCES", "LAST", "COPY_IN", "COPY_OUT"), _NONE)
    common |= {f"IN_{number}": _NONE for number in range(_sums.MOST_STAGES)}
    common |= {f"QUEUE_{number}": stage.queue for number, stage in enumerate(stages)}
    common |= {"WORDS": words(job), "INPUT_QUEUES": len(arch.input_queues)}
    common |= {"COPY_QUEUE": _COPY_QUEUE, "ALIGNMENT": alignment}
    roles = np.zeros((job.height, job.width), np.int64)
    for each in parts.values():
        roles = roles * (each.max() - _NONE + 1) + (each - _NONE)
    for role, example in zip(*np.unique(roles, return_index=True), strict=True):
        defines = common | {name: int(each.flat[example]) for name, each in parts.items()}
        program.place(assemble_file(SOURCE, arch=arch, defines=defines), roles == role)
    return program


def _route_sums(program: Program, parts: Parts, number: int, stage: _sums.Stage) -> None:
    def pes(positions: list[int]) -> Mask:
        mask = np.zeros((program.height, program.width), bool)
        stage.along(mask)[np.ix_(stage.lines, positions)] = True
        return mask

    rising = EAST if stage.in_rows else SOUTH
    ways: dict[tuple[int, Direction], list[_sums.Link]] = defaultdict(list)
    for link in stage.links:
        ways[link.color, rising if link.to > link.sender else rising.opposite].append(link)
    for (color, heading), links in ways.items():
        senders, counts = pes([link.sender for link in links]), Counter(link.to for link in links)
        passed = pes([*{at for link in links for at in link.passes}])
        program.route(color, heading.opposite, heading, passed)
        program.route(color, RAMP, heading, senders)
        program.route(color, heading.opposite, RAMP, pes([*counts]))
        parts["SUM_OUT"][senders] = color
        if (on_the_way := senders & passed).any():
            program.switch(color, on_the_way, rx1=heading.opposite)
            parts["ADVANCES"][on_the_way] = 1
        for count in set(counts.values()):
            receivers = pes([at for at in counts if counts[at] == count])
            for name, value in ((f"IN_{number}", color), (f"COUNT_{number}", count)):
                parts[name][receivers] = value
            parts["LAST"][receivers] = number


def _route_copies(program: Program, parts: Parts, root: PE) -> None:
    """Both ways along the root's row, and from there both ways along every column."""
    y, x = np.indices((program.height, program.width))
    east, south = x - root[0], y - root[1]
    goes = {WEST: (east <= 0) & (south == 0), EAST: (east >= 0) & (south == 0)}
    goes |= {NORTH: south <= 0, SOUTH: south >= 0}
    is_root = (east == 0) & (south == 0)
    targets = ~is_root << RAMP
    for side, mask in goes.items():
        targets |= (mask & ~edge_of(side, program.width, program.height)) << side
    sources = np.select(
        [south < 0, south > 0, east < 0, east > 0], [SOUTH, NORTH, EAST, WEST], RAMP
    )
    for source in Direction:
        for mask in np.unique(targets[sources == source]).tolist():
            where = (sources == source) & (targets == mask)
            program.route(_COPY_COLOR, source, directions_in(mask), where)
    parts["COPY_IN"][~is_root] = parts["COPY_OUT"][is_root] = _COPY_COLOR


def run(job: Job, device: Runner) -> Arrays:
    x = job.converted("x", np.float32)
    device.write("x", x, Rect(*CORNER) if x.ndim == 1 else None)
    device.launch("main")
    return {"y": device.read("x", np.float32)}
