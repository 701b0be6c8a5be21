"""Where each core of a group is, and why a wait can never end."""

from collections.abc import Iterable, Iterator

from waferlab.cosim.sunway.diagnose import mpi
from waferlab.cosim.sunway.diagnose.loops import Loop, Read
from waferlab.cosim.sunway.diagnose.scene import Scene
from waferlab.firmware.sunway.floorplan import MPE
from waferlab.firmware.sunway.trace import Wait

_MOST_PLACES, _MOST_REASONS = 12, 4
_DOINGS = {
    Wait.NOTHING: "runs",
    Wait.MEMORY: "waits for memory",
    Wait.HOST: "is in a system call",
    Wait.PARKED: "spins",
    Wait.PUT: "waits to put",
    Wait.GET: "waits to get",
    Wait.REQUEST: "waits",
    Wait.STOP: "is stopping",
}
SPINNING = Wait.NOTHING, Wait.MEMORY, Wait.PARKED  # as a core in a loop may be found


def listing(scene: Scene, *, hung: bool) -> Iterator[str]:
    """Reasons are given only if it is `hung`, since otherwise any wait may yet end."""
    in_library = mpi.waiting(scene.launched, scene.rank)
    doing, *callers = _doing(scene, MPE, hung)
    yield f"{scene.names([MPE])} {in_library or doing}"
    yield from (f"  {line}" for line in callers)
    if hung and not in_library:
        yield from (f"  {reason}" for reason in _reasons(scene, MPE))
    yield from (f"  {line}" for line in mpi.messages(scene.launched, scene.rank))
    alike: dict[tuple[str, ...], list[int]] = {}
    for number in scene.running:
        alike.setdefault(_doing(scene, number, hung), []).append(number)
    for (doing, *callers), numbers in list(alike.items())[:_MOST_PLACES]:
        yield f"{scene.names(numbers)} {doing}"
        yield from (f"  {line}" for line in callers)
        if hung:
            yield from (f"  {line}" for line in _shared_reasons(scene, numbers))
    if others := sum(map(len, list(alike.values())[_MOST_PLACES:])):
        yield f"and {others} more of the CPEs are at other lines"


def _doing(scene: Scene, number: int, hung: bool) -> tuple[str, ...]:
    """The rest of a sentence, and then the calls that led there."""
    wait = scene.state(number).wait
    verb, pc = _DOINGS[wait], None
    if hung and wait in SPINNING and (loop := scene.loop(number)):
        pcs = [read.pc for read in loop.tests] + [loop.pc]
        verb, pc = "spins", next(filter(scene.launched.line, pcs), None)
    return f"{verb} at {scene.place(number, pc)}", *scene.callers(number, pc)


def _shared_reasons(scene: Scene, numbers: list[int]) -> Iterator[str]:
    """Those of the first CPE, which mostly hold for the others too."""
    first, *others = (list(_reasons(scene, number)) for number in numbers)
    owner = "" if all(each == first for each in others) else f"for CPE {numbers[0]}, "
    return (owner + reason for reason in first)


def _reasons(scene: Scene, number: int) -> Iterator[str]:
    wait = scene.state(number).wait
    if wait in SPINNING:
        return _spinning(scene, number)
    name, others = scene.instruction(number)[0], awaited(scene, number)
    if name.startswith("sync."):
        scope = name.removeprefix("sync.")
        return (f"the {scope}'s barrier is missed: {line}" for line in _elsewhere(scene, others))
    if others:
        return iter([f"{scene.names(others)} has not returned"])
    if wait is Wait.GET:
        return _get(scene, number, name.endswith("r"))
    return _put(scene, number, name.endswith("r")) if wait is Wait.PUT else iter(())


def awaited(scene: Scene, number: int) -> list[int]:
    """The CPEs that keep it in a barrier or a join."""
    if scene.state(number).wait is not Wait.REQUEST:
        return []
    name, mask = scene.instruction(number)
    if name == "join":
        return [each for each in scene.running if mask >> each & 1]
    if not name.startswith("sync."):
        return []
    members = (
        scene.cpes if name == "sync.array" else scene.floorplan.line(number, name == "sync.row")
    )
    named = (each for bit, each in enumerate(members) if mask >> bit & 1)
    return [n for n in named if n not in scene.running or scene.instruction(n)[0] != name]


def _spinning(scene: Scene, number: int) -> Iterator[str]:
    if not (loop := scene.loop(number)):
        return
    users = _waited_for(scene, loop)
    for read, compared in users[:_MOST_REASONS]:
        against = "" if compared in (None, read.value) else f", and is compared with {compared}"
        yield f"{scene.memory(read.address, number)} stays at {read.value}{against}"
    if any(read.address in scene.ldm for read in loop.tests):
        if not any(scene.state(each).transfers for each in scene.cpes):
            yield "every transfer has ended, so no reply word will count any further"
    elif users:
        yield "no core that could change that is still at work"
    elif not (loop.read or loop.reads_registers):
        yield "the loop reads no memory: if it waits for a variable, declare that volatile"


def _waited_for(scene: Scene, loop: Loop) -> list[tuple[Read, int | None]]:
    """Without the libraries' own variables, and the count that -O0 keeps on the stack."""
    found: dict[int, tuple[Read, int | None]] = {}
    for read, compared in sorted(loop.tests.items(), key=lambda each: each[0].pc):
        name = scene.memory(read.address)
        is_count = "`" not in name and any(
            (other.value, against) == (compared, read.value) for other, against in found.values()
        )
        if scene.launched.line(read.pc) and "`__sw_" not in name and not is_count:
            found[read.address] = read, compared
    return list(found.values())


def _get(scene: Scene, number: int, along_row: bool) -> Iterator[str]:
    bus, other_bus = ("row", "column") if along_row else ("column", "row")
    own = 0 if along_row else 1
    others = [each for each in scene.floorplan.line(number, along_row) if each != number]
    yield f"no put is on its way to it along its {bus}"
    if unread := scene.state(number).unread[1 - own]:
        yield f"it has {_messages(unread)} from its {other_bus} that it has not got"
    sayings = (
        (each, f"has {_messages(count)} from its {name} that it has not got")
        for each in scene.cpes
        for count, name in zip(scene.state(each).unread, ("row", "column"), strict=True)
        if count and each != number
    )
    yield from scene.grouped(sayings, _MOST_REASONS)
    yield from _elsewhere(scene, (each for each in others if each not in scene.running))


def _put(scene: Scene, number: int, along_row: bool) -> Iterator[str]:
    own, depth = 0 if along_row else 1, scene.floorplan.arch.receive_depth
    others = (each for each in scene.floorplan.line(number, along_row) if each != number)
    full = [each for each in others if scene.state(each).unread[own] == depth]
    return (f"a queue is full with {_messages(depth)}: {line}" for line in _elsewhere(scene, full))


def _elsewhere(scene: Scene, numbers: Iterable[int]) -> Iterator[str]:
    def where(number: int) -> str:
        if (state := scene.state(number)).running:
            return f"is at {scene.place(number)}"
        return "has returned" if state.pc else "was never started"

    return scene.grouped(((each, where(each)) for each in numbers), _MOST_REASONS)


def _messages(count: int) -> str:
    return f"{count} message{'s' * (count != 1)}"
