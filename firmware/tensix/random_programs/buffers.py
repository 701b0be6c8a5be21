"""Acts on the counters of circular buffers."""

from waferlab.firmware.tensix.cores import HANDLE, Core
from waferlab.firmware.tensix.random_programs.stage import Channel, Stage, Worker

_CHANNELS = 4  # of a worker


def new_channel(
    worker: Worker, producer: Core | None = None, consumer: Core | None = None
) -> Channel:
    dice = worker.dice
    capacity = dice.pick(1, 2, 3, 4, 8, 12, 0xFFFF, dice.randint(1, 0xFFFF))
    handle = HANDLE.pack(buffer=worker.free_buffers.pop(), capacity=capacity)
    producer = dice.pick(Core.PACK, *Core, Core.PACK) if producer is None else producer
    consumer = dice.pick(Core.UNPACK, *Core, Core.UNPACK) if consumer is None else consumer
    return Channel(handle, capacity, producer, consumer)


def pages(_: Stage, worker: Worker) -> None:
    dice = worker.dice
    if len(worker.channels) < _CHANNELS and (not worker.channels or dice.chance(0.2)):
        worker.channels.append(new_channel(worker))
    for _turn in range(dice.randint(1, 3)):
        hand_over(worker, dice.choice(worker.channels))


def hand_over(worker: Worker, channel: Channel) -> None:
    """Push or pop some pages."""
    dice, handle = worker.dice, channel.handle
    room = channel.capacity - channel.pages
    pushes = bool(room) and (not channel.pages or dice.chance(0.5))
    script = worker.script(channel.producer if pushes else channel.consumer)
    poll, wait, act = (
        ("cb.fits", "cb.reserve", "cb.push") if pushes else ("cb.holds", "cb.wait", "cb.pop")
    )
    most = room if pushes else channel.pages
    count = dice.pick(1, most, most, dice.randint(0, most))
    if dice.chance(0.3):
        script.poll(poll, handle, dice.pick(count, most + 1, 0x1_0000 + count, 2**32 - 1))
    script.call(wait, handle, dice.pick(count, most))
    if dice.chance(0.2):
        script.insist(poll, handle, count)
    script.call(act, handle, count)
    if script.role is (Core.PACK if pushes else Core.UNPACK):
        script.note("commands", "PUSH" if pushes else "POP")
    channel.pages += count if pushes else -count


def crowd(_: Stage, worker: Worker) -> None:
    """Several cores push and pop one buffer at once, each no more than it has pushed."""
    dice = worker.dice
    if len(worker.free_buffers) < 4 * _CHANNELS:
        return
    handle = HANDLE.pack(buffer=worker.free_buffers.pop(), capacity=1000)
    roles = dice.sample(list(Core), dice.randint(2, len(Core)))
    gate = HANDLE.pack(buffer=worker.free_buffers.pop(), capacity=len(roles))
    for role in roles:
        script, turns = worker.script(role), dice.randint(1, 6)
        script.call("cb.push", gate, 1)
        script.call("cb.wait", gate, len(roles))
        operands = {
            "rs1": script.set(script.first, handle),
            "rs2": script.set(script.second, 1 + role),
        }
        for _turn in range(turns):
            script.emit("cb.push", **operands)
        if role is Core.PACK:
            script.emit("drain")
        for _turn in range(dice.randint(0, turns)):
            script.emit("cb.pop", **operands)
