import copy
import random

import numpy as np
import pytest

from waferlab.cosim.wse.bench.sender import LinkSender
from waferlab.firmware.errors import InputError
from waferlab.firmware.wse.fabric import WAVELET

ALL = 0xFF


def run(sender, cycles, room1=ALL, room2=ALL):
    """The (color, payload) driven in each cycle, or None."""
    driven = []
    for _ in range(cycles):
        word = sender.wavelet
        wavelet = None if word is None else WAVELET.unpack(word)
        driven.append(wavelet and (wavelet.color, wavelet.payload))
        sender.clock(room1, room2)
    return driven


def test_colors_take_turns_from_the_cycle_after_room_is_shown():
    sender = LinkSender(8)
    sender.queue(5, [50, 51, 52])
    sender.queue(2, np.array([20, 21], np.uint32))
    assert (sender.unsent, sender.pending) == (5, 0b100100)
    assert run(sender, 7) == [None, (2, 20), (5, 50), (2, 21), (5, 51), (5, 52), None]
    assert (sender.unsent, sender.pending) == (0, 0)


def test_room_for_one_allows_every_other_cycle():
    sender = LinkSender(8)
    sender.queue(1, [7, 8])
    assert run(sender, 5, room2=0) == [None, (1, 7), None, (1, 8), None]


def test_a_color_pauses_after_a_control_wavelet_and_others_go_on():
    sender = LinkSender(8)
    sender.queue(1, [7, 8], control=True)
    assert run(sender, 4) == [None, (1, 7), None, (1, 8)]
    sender.queue(1, [9])
    sender.queue(2, [20])
    assert run(sender, 3) == [(2, 20), (1, 9), None]


def test_a_color_without_room_waits_alone():
    sender = LinkSender(8)
    sender.queue(0, [1])
    sender.queue(1, [2, 3])
    assert run(sender, 4, 0b10, 0b10) == [None, (1, 2), (1, 3), None]
    assert sender.pending == 0b01
    assert sender.settled(0b10, 0b10)
    assert not sender.settled(0b11, 0b10)


def test_the_control_flag_and_a_full_payload_travel():
    sender = LinkSender(32)
    sender.queue(np.uint8(31), np.array([0xFFFFFFFF], np.uint32), control=True)
    sender.clock(1 << 31, 0)
    assert sender.wavelet == WAVELET.pack(payload=0xFFFFFFFF, color=31, control=1)


def test_it_never_overfills_a_receiver_and_settled_means_no_change():
    rng = random.Random(1)
    sender = LinkSender(3)
    for color in range(3):
        sender.queue(color, range(40))
    held, received, settled_cycles = [0] * 3, [[], [], []], 0
    for _ in range(1000):
        held = [count - (count and rng.random() < 0.2) for count in held]
        rooms = [sum((count <= most) << c for c, count in enumerate(held)) for most in (1, 0)]
        if sender.wavelet is not None:
            wavelet = WAVELET.unpack(sender.wavelet)
            received[wavelet.color].append(wavelet.payload)
            held[wavelet.color] += 1
            assert held[wavelet.color] <= 2
        before, settled = copy.deepcopy(vars(sender)), sender.settled(*rooms)
        sender.clock(*rooms)
        assert settled == (vars(sender) == before)
        settled_cycles += settled
    assert received == [list(range(40))] * 3
    assert 0 < settled_cycles < 1000


@pytest.mark.parametrize(
    ("color", "payloads", "message"),
    [(8, [1], "color must be 0 to 7"), (0, [1, 1 << 32], "payload"), (0, [1, -1], "payload")],
)
def test_what_does_not_fit_is_refused_whole(color, payloads, message):
    sender = LinkSender(8)
    with pytest.raises(InputError, match=message):
        sender.queue(color, payloads)
    assert (sender.unsent, sender.pending) == (0, 0)
