"""Messages on generation 3: headers steer them, and they never interleave."""

import numpy as np
import pytest

from tests.support.directed import LOG, findings
from tests.support.traced import MACROS, checked_device
from waferlab.cosim.run.failures import Faulted
from waferlab.firmware import Program, Rect
from waferlab.firmware.wse.arch import WSE3
from waferlab.firmware.wse.assembly import assemble
from waferlab.firmware.wse.fabric import (
    EAST,
    MESSAGE_COLORS,
    MESSAGE_HEADER,
    NORTH,
    RAMP,
    SOUTH,
    WEST,
)

# As a command, this would be a hidden teardown.
LAST = 0x01C0_0000


def _first_color(here, there):
    (x, y), (to_x, to_y) = here, there
    along_y = RAMP if y == to_y else NORTH if to_y < y else SOUTH
    return MESSAGE_COLORS[along_y if x == to_x else WEST if to_x < x else EAST]


def _words(number, there, length):
    header = MESSAGE_HEADER.pack(x=there[0], y=there[1]) | number << MESSAGE_HEADER.width
    return [header, *(number << 8 | at for at in range(length)), LAST | number]


def _exchange(backend, side, messages):
    """Send each (from, to, words), and return what every PE received."""
    program = Program(side, side, WSE3)
    for pe in np.ndindex(side, side):
        sends = [
            f"emit {_first_color(here, there)}, {word}, control={int(at == len(words) - 1)}"
            for here, there, words in messages
            if here == pe
            for at, word in enumerate(words)
        ]
        count = sum(len(words) for _, there, words in messages if there == pe)
        source = f"""{MACROS}{LOG}
        .input_queue 1, {MESSAGE_COLORS[RAMP]}
        main:
            poke MESSAGES, 1
            fabric in, vb0, 31, 1, {count}
            vector vd0, buffer, {count}
            t.async
            t.mov32 vd0, vb0
            {"; ".join(sends)}
            finish
        """
        program.place(assemble(source, arch=WSE3), Rect(*pe))
    with checked_device(program, backend) as device:
        device.launch("main")
        return device.read("buffer", np.uint32)


def test_all_to_all_messages_arrive_whole(backend):
    random = np.random.default_rng(1)
    pes = list(np.ndindex(3, 3))
    pairs = [(here, there) for here in pes for there in pes]
    messages = [
        (here, there, _words(number, there, random.integers(5)))
        for number, (here, there) in enumerate(pairs[at] for at in random.permutation(len(pairs)))
    ]
    received = _exchange(backend, 3, messages)
    for x, y in pes:
        expected = {words[0]: words for _, there, words in messages if there == (x, y)}
        got = received[y, x].tolist()
        while expected:
            words = expected.pop(got[0])
            assert got[: len(words)] == words
            del got[: len(words)]
        assert not any(got)


def test_a_lone_control_wavelet_is_a_message(backend):
    header = MESSAGE_HEADER.pack(x=1, y=1)
    received = _exchange(backend, 2, [((0, 0), (1, 1), [header])] * 3)
    assert received[1, 1, :4].tolist() == [header] * 3 + [0]


def test_a_message_for_no_pe_is_lost_at_the_edge(backend):
    with pytest.raises(Faulted, match=r"\(1, 0\)"):
        _exchange(backend, 2, [((0, 0), (2, 0), _words(1, (2, 0), 0))])


def test_an_instruction_ends_its_own_message_and_the_end_starts_no_task(backend):
    color = MESSAGE_COLORS[RAMP]
    source = f"""
    .input_queue 1, {color}
    .data_task 1, arrived
    main:
        poke MESSAGES, 1
        emit {color}, 0
        emit {color}, 5
        emit {color}, 40 << 16, advance=1
        emit {color}, 0
        finish
    arrived:
        note a0
        task.end
    """
    assert findings(source, backend, arch=WSE3).log == [0, 5, 0]
