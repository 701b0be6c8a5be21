"""Pairs of instructions that meet in a FIFO."""

from dataclasses import replace

from waferlab.firmware.wse.random_programs.mechanisms import Mechanism
from waferlab.firmware.wse.random_programs.script import Script
from waferlab.firmware.wse.random_programs.tensor import Options, Port, Request, keywords, tensor
from waferlab.firmware.wse.random_programs.walks import Region, random_region


def new_fifo(script: Script, size: int, mode: Options) -> int:
    """Wait until a FIFO is free, and make it afresh."""
    dice = script.dice
    fifo = script.claim("fifo dest", range(script.arch.fifos))
    script.claim("fifo src1", [fifo])
    region = random_region(script)
    if size > region.size:
        region = Region(None, script.arena_bytes)
    start = dice.pick(region.size - size, dice.randrange(0, region.size - size + 1, 2))
    odd = dice.chance(0.1)  # both are rounded down
    script.emit(region.load("t5", start + odd), f"li t6, {size + odd}")
    script.emit(f"fifo.init fifo{fifo}, t5, t6")
    if dice.chance(0.5):
        mode = mode | {dice.pick("on_push", "on_pop"): script.waker for _ in range(2)}
        script.note(Mechanism.FIFO_TASKS)
    if mode:
        script.emit(f"fifo.mode fifo{fifo}, {keywords(mode)}")
    return fifo


def roomy_fifo(script: Script, elements: int) -> Port | None:
    """A FIFO that takes that many elements with no reader, if there is memory for one."""
    if 4 * elements > script.arena_bytes:
        return None
    return Port(new_fifo(script, 4 * elements, {"full": "fault"}))


def through_fifo(script: Script, request: Request) -> None:
    """Meet a request that has one operand on the fabric with two instructions."""
    size = (request.output or request.inputs[0]).size or script.dice.pick(2, 4)
    other_in_background = script.arch.microthreads > 1 and script.dice.chance(0.6)
    fifo = Port(new_fifo(script, _capacity(script, size), _waits(script, other_in_background)))
    fifo.size = size
    notes = (*request.notes, Mechanism.FIFO_ON_FABRIC, Mechanism.FIFO_WAIT)
    first = replace(request, background=True, notes=notes)
    second = Request(request.elements, background=other_in_background)
    if request.output:
        first.inputs, second.output = (fifo,), fifo
    else:
        first.output, second.inputs = fifo, (fifo,)
    if not other_in_background:
        script.wait_for_all(str)  # the main thread waits for the fabric, at one remove
    _pair(script, first, second)


def fifo_code(script: Script) -> None:
    """A writer and a reader that wait for each other, or that stop when they miss."""
    dice = script.dice
    sizes = dice.pick((2, 2), (4, 4), (2, 4), (4, 2))
    capacity, total = _capacity(script, max(sizes)), max(sizes) * dice.length()
    waiting = dice.chance(0.5)
    backgrounds = [waiting or dice.chance(0.4), script.arch.microthreads > 1 and dice.chance(0.4)]
    if waiting:
        mode = _waits(script, backgrounds[1])
    else:
        mode = {"empty": "stop", "full": "stop"} if any(backgrounds) or dice.chance(0.5) else {}
    fifo = new_fifo(script, capacity, mode)
    notes = (Mechanism.FIFO_WAIT if waiting else Mechanism.FIFO_STOP,)
    for _ in range(dice.pick(1, 1, 2)):
        pair = [
            Request(total // sizes[0], Port(fifo, size=sizes[0]), notes=notes),
            Request(total // sizes[1], inputs=(Port(fifo, size=sizes[1]),)),
        ]
        if dice.chance(0.5 if waiting else 0.2):
            pair.reverse()
        for request, background in zip(pair, backgrounds, strict=True):
            request.background = background
        for kind in ("fifo dest", "fifo src1"):
            script.claim(kind, [fifo])
        _pair(script, *pair)


def _pair(script: Script, first: Request, second: Request) -> None:
    thread = tensor(script, first)
    script.pinned = {thread} if thread is not None else set()
    tensor(script, second)
    script.pinned = set()


def _capacity(script: Script, size: int) -> int:
    return size * script.dice.pick(1, 2, 3, 5, 8, 16)


def _waits(script: Script, by_default: bool) -> Options:
    return {} if by_default and script.dice.chance(0.5) else {"empty": "wait", "full": "wait"}
