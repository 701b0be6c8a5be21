# amaranth: UnusedElaboratable=no
"""Each end, against the frames that the host makes."""

import random

import pytest

from tests.support.blocks import PACES, simulate
from waferlab.firmware.slip import END, ESCAPE, ESCAPED_END, ESCAPED_ESCAPE, framed
from waferlab.hdl.boards.frames import FrameReceiver, FrameSender

WORDS = 6


def random_data(dice, words):
    special = [END, ESCAPE, ESCAPED_END, ESCAPED_ESCAPE]
    return bytes(dice.choice([*special, *dice.randbytes(4)]) for _ in range(4 * words))


def of_every_length():
    dice = random.Random(2)
    return [random_data(dice, words) for words in dice.sample([*range(1, WORDS)] * 2, 10)]


async def feed(sim, dice, receiver, data, idle=0):
    for byte in data:
        sim.set(receiver.valid, 1)
        sim.set(receiver.byte, byte)
        await sim.tick()
        sim.set(receiver.valid, 0)
        sim.set(receiver.byte, dice.choice([END, ESCAPE, 0]))
        await sim.tick()
        while dice.random() < idle:
            await sim.tick()


async def take(sim, dice, receiver, stall=0):
    """The frame that it holds, if any."""
    if not sim.get(receiver.has_frame):
        return None
    data = b""
    for address in range(sim.get(receiver.length)):
        while dice.random() < stall:
            await sim.tick()
        sim.set(receiver.address, address)
        await sim.tick()
        data += sim.get(receiver.word).to_bytes(4, "little")
    sim.set(receiver.done, 1)
    await sim.tick()
    sim.set(receiver.done, 0)
    return data


@PACES
def test_frames_are_received(idle, stall):
    receiver = FrameReceiver(WORDS)

    async def bench(sim, dice):
        for data in of_every_length():
            await feed(sim, dice, receiver, framed(data), idle)
            assert await take(sim, dice, receiver, stall) == data
        assert await take(sim, dice, receiver) is None

    simulate(receiver, bench)


SOUND = framed(b"waferlab")
DAMAGED = {
    "a changed bit": SOUND.replace(b"w", b"v"),
    "a lost word": SOUND.replace(b"wafe", b""),
    "no end": SOUND[:-3],
    "no data": framed(b""),
    "part of a word": framed(b"wafer"),
    "too long": framed(bytes(4 * WORDS)),
    "half an escape": bytes([END, ESCAPE]),
}


@pytest.mark.parametrize("damage", DAMAGED)
def test_a_damaged_frame_is_dropped_and_the_next_is_not(damage):
    receiver = FrameReceiver(WORDS)

    async def bench(sim, dice):
        await feed(sim, dice, receiver, DAMAGED[damage])
        assert await take(sim, dice, receiver) is None
        await feed(sim, dice, receiver, SOUND)
        assert await take(sim, dice, receiver) == b"waferlab"

    simulate(receiver, bench)


@pytest.mark.parametrize("early_bytes", [3, 10])
def test_a_frame_that_starts_while_another_is_held_is_lost_whole(early_bytes):
    receiver, second = FrameReceiver(WORDS), framed(b"next")

    async def bench(sim, dice):
        await feed(sim, dice, receiver, SOUND + second[:early_bytes])
        assert await take(sim, dice, receiver) == b"waferlab"
        await feed(sim, dice, receiver, second[early_bytes:])
        assert await take(sim, dice, receiver) is None

    simulate(receiver, bench)


@PACES
def test_frames_are_sent_and_can_be_sent_again(idle, stall):
    sender = FrameSender(WORDS)

    async def write(sim, dice, data):
        for address in range(len(data) // 4):
            sim.set(sender.address, address)
            sim.set(sender.word, int.from_bytes(data[4 * address :][:4], "little"))
            while dice.random() < idle:
                await sim.tick()
            sim.set(sender.write, 1)
            await sim.tick()
            sim.set(sender.write, 0)
        sim.set(sender.length, len(data) // 4)

    async def send(sim, dice):
        line = bytearray()
        sim.set(sender.send, 1)
        await sim.tick()
        sim.set(sender.send, 0)
        for _ in range(2000):
            if sim.get(sender.idle):
                break
            sim.set(sender.o.ready, ready := dice.random() >= stall)
            if ready and sim.get(sender.o.valid):
                line.append(sim.get(sender.o.payload))
            await sim.tick()
        assert (sim.get(sender.idle), sim.get(sender.o.valid)) == (1, 0)
        return line

    async def bench(sim, dice):
        for data in of_every_length():
            await write(sim, dice, data)
            assert await send(sim, dice) == framed(data)
        assert await send(sim, dice) == framed(data)

    simulate(sender, bench)


@pytest.mark.parametrize("end", [FrameReceiver, FrameSender])
def test_a_buffer_with_no_room_for_data_is_refused(end):
    with pytest.raises(ValueError, match="at least 2 words, one for its checksum, not 1"):
        end(1)
