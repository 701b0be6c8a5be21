"""Commands, switches, teardown and filters."""

import pytest

from tests.cosim.wse.model.rig import Rig
from waferlab.firmware.wse import registers
from waferlab.firmware.wse.arch import WSE2, WSE3
from waferlab.firmware.wse.fabric import CONTROL_PAYLOAD, ROUTE, SWITCH

END = "\ntask.end"
QUEUE = ".input_queue 0, 2; .blocked 0; .blocked 2\n"  # nothing reads color 2


def send(*items):
    """On color 2: numbers as data, and the fields of a `%control` as a control wavelet."""
    lines = ["dsr out, vd0, 2, 1"]
    for item in items:
        control = isinstance(item, str)
        value = f"%control({item})" if control else item
        lines.append(f"li a0, {value}; dsr.options vd0, control={control:d}; t.mov32 vd0, a0")
    return "\n".join(lines) + END


def run(*sources, **options):
    rig = Rig(*(QUEUE + source for source in sources), **options)
    assert not rig.launch().fault
    return rig


def received(rig, x, color=2):
    wavelets = rig.backend.mesh.tiles[x, 0].inputs.wavelets[color]
    return [hex(each.payload) if each.control else each.payload for each in wavelets]


def control(**fields):
    return hex(CONTROL_PAYLOAD.pack(**{"task": 31, **fields}))


def position(rig, x):
    return SWITCH.unpack(rig.register(registers.SWITCHES, 2, x)).position


ADVANCE = "op0=OP_ADVANCE, hide0=1"
SENDER, SINK = ".route 2, RAMP, EAST\n", ".route 2, WEST, RAMP" + END


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("ring", "second", "near", "far"),
    [(0, ADVANCE, [1], [2, 3]), (1, ADVANCE, [1, 3], [2]), (0, "op0=2, hide0=1", [1, 3], [2])],
)
def test_a_command_moves_the_switch_behind_it(ring, second, near, far, seed):
    middle = f".route 2, WEST, RAMP\n.switch 2, tx1=EAST, ring={ring}{END}"
    rig = run(SENDER + send(1, ADVANCE, 2, second, 3), middle, SINK, seed=seed)
    assert (received(rig, 1), received(rig, 2)) == (near, far)


def test_positions_add_up_and_the_sender_may_advance_its_own():
    source = """
        .route 2, RAMP, RAMP
        .switch 2, tx1=EAST, rx2=WEST
        li a0, 7; dsr out, vd0, 2, 2; dsr.options vd0, advance=1
        t.mov32 vd0, a0; t.mov32 vd0, a0
    """
    rig = run(source + END, ".switch 2, tx1=WEST\n" + SINK)
    rig.send(2, [8])
    rig.run()
    assert (received(rig, 0), received(rig, 1)) == ([7, 7], [7, 7, 8])
    assert (position(rig, 0), position(rig, 1)) == (2, 0)


def test_generation_3_switches_both_sides_and_multicasts():
    source = ".route 2, RAMP, RAMP\n.switch 2, rx1=WEST, tx1=EAST|RAMP\n" + send(1, ADVANCE)
    rig = run(source, SINK, arch=WSE3)
    rig.send(2, [8])
    rig.run()
    assert (received(rig, 0), received(rig, 1)) == ([1, 8], [8])


@pytest.mark.parametrize(("arch", "expected"), [(WSE2, [1]), (WSE3, [])])
def test_generation_3_receives_from_the_lowest_direction_alone(arch, expected):
    route = "set_register ROUTES + 4, 0b10001 * 32 + 16\n"
    assert received(run(route + send(1), arch=arch), 0) == expected


@pytest.mark.parametrize(
    ("mode", "opcode", "switch", "pops"),
    [
        (0, 1, True, False),
        (1, 2, False, True),
        (2, 1, True, True),
        (2, 1, False, False),
        (2, 0, True, False),
        (3, 0, False, True),
        (3, 1, False, False),
        (3, 2, True, False),
    ],
)
def test_a_link_pops_and_the_ramp_does_not(mode, opcode, switch, pops):
    slots = {"task": 40, "op0": opcode, "op2": 3, "hide2": 1, "op3": 2, "op7": 1, "hide7": 1}
    moved = {"task": 40, "op1": 3, "hide1": 1, "op2": 2, "op6": 1, "hide6": 1, "hide7": 1}
    source = f".route 2, RAMP, EAST|RAMP, pop={mode}\n" + ".switch 2, tx1=EAST\n" * switch
    rig = run(source + send(", ".join(f"{key}={value}" for key, value in slots.items())), SINK)
    assert received(rig, 0) == [control(**slots)]
    assert received(rig, 1) == [control(**moved if pops else slots)]


def test_teardown_stops_a_color_until_software_restores_it():
    receiver = """
        .route 2, WEST, RAMP
        .task 29, torn_down
        task.end
    torn_down: log_register TORN_DOWN; set_register TORN_DOWN, 4; log_register TORN_DOWN
    """
    sender = ".route 2, RAMP, EAST, pop=1\n" + send(1, "op1=OP_TEARDOWN, hide1=1", 2)
    rig = run(sender, receiver + END)
    assert (received(rig, 1), rig.log(1)) == ([1], [4, 0])
    word = rig.register(registers.ROUTES, 2, 1)
    assert ROUTE.unpack(word).teardown
    rig.write(registers.ROUTES.at(2), word ^ ROUTE.mask("teardown"), 1)
    rig.run()
    assert received(rig, 1) == [1, 2]


@pytest.mark.parametrize(
    ("settings", "kept"),
    [
        ("count_data=1, count=2, limit=3, max=0", [2, 6, 10]),
        ("kind=sparse, count_data=1, limit=8, max=0", [0, 9, 10, 11]),
        ("kind=sparse, count_data=1, limit=2, max=0, reload=6", [0, 3, 10, 11]),
        ("kind=range, min=4, max=6", [4, 5, 6]),
        ("count_control=1, count=1, limit=1, max=0", []),
    ],
)
def test_a_filter_on_data(settings, kept):
    rig = run(f".filter 3, 2, {settings}\n{SINK}")
    rig.send(2, [index << 16 for index in range(12)])
    assert rig.run().unsent == 0
    assert received(rig, 0) == [index << 16 for index in kept]


def test_the_first_filter_alone_picks_one_control_wavelet():
    filters = """
        .filter 0, 2, count_control=1, only_control=1, limit=9, max=1
        .filter 1, 2, count_data=1, count=5, limit=9
    """
    rig = run(SENDER + send("task=1", 5, "task=2", 6, "task=3"), filters + SINK)
    assert received(rig, 1) == [control(task=2)]
    assert rig.read(registers.FILTER_COUNT.address, 2, x=1) == [3, 5]


def test_a_counter_discards_past_a_full_queue():
    rig = run(f".filter 0, 2, count_data=1, limit=9, max=5\n{SINK}")
    rig.send(2, range(20))
    assert rig.run().unsent == 20 - 10 - WSE2.router_depth
