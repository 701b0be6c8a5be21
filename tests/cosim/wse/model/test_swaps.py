"""Color swap, injection and edges: which wavelets enter a router, and in what order."""

import pytest

from tests.cosim.wse.model.test_switches import END, control, position, received, run, send
from waferlab.firmware.wse import registers
from waferlab.firmware.wse.fabric import RAMP, ROUTE, WEST, route_word

BOTH = "swap_ew=1, swap_ns=1"


@pytest.mark.parametrize(
    ("even", "odd", "as_even", "as_odd"),
    [
        ("WEST, RAMP, swap_ew=1", "WEST, RAMP, swap_ew=1", [3], [2]),
        ("WEST, RAMP, swap_ew=1", "WEST, RAMP", [3], [3]),
        ("WEST, RAMP, swap_ew=1", "EAST, RAMP", [3], []),
        ("EAST, RAMP, swap_ew=1", "WEST, RAMP", [], [3]),
        ("WEST, RAMP, swap_ns=1", "WEST, RAMP, swap_ns=1", [2], [3]),
    ],
)
def test_an_arrival_enters_as_each_color_that_listens(even, odd, as_even, as_odd):
    rig = run(f".route 2, {even}\n.route 3, {odd}{END}")
    rig.send(2, [2])
    rig.send(3, [3])
    rig.run()
    assert (received(rig, 0), received(rig, 0, 3)) == (as_even, as_odd)


@pytest.mark.parametrize(
    ("even", "odd", "as_even", "as_odd"),
    [
        (BOTH, BOTH, [], [7]),
        ("swap_ew=0", BOTH, [7], [7]),
        ("swap_ew=1", "swap_ew=1", [7], []),
        ("swap_ns=1", "swap_ns=1", [7], []),
        (BOTH, "swap_ew=0", [], []),
    ],
)
def test_a_color_swaps_on_the_ramp_only_with_both_bits(even, odd, as_even, as_odd):
    rig = run(f".route 2, RAMP, RAMP, {even}\n.route 3, RAMP, RAMP, {odd}\n{send(7)}")
    assert (received(rig, 0), received(rig, 0, 3)) == (as_even, as_odd)


def test_an_arrival_for_both_waits_until_both_have_room():
    rig = run(f".route 2, WEST, RAMP\n.route 3, WEST, RAMP, swap_ew=1{END}")
    rig.send(2, range(6))
    assert rig.run().unsent == 2  # color 3 has no queue, and holds two there and two in the router
    assert (received(rig, 0), received(rig, 0, 3)) == ([0, 1, 2, 3], [0, 1])


def test_an_arrival_for_both_waits_while_one_is_torn_down():
    rig = run(f".route 2, WEST, RAMP\n.route 3, WEST, RAMP, swap_ew=1, teardown=1{END}")
    rig.send(2, [5])
    assert rig.run().unsent == 1
    rig.write(registers.ROUTES.at(3), route_word([WEST], [RAMP]) | ROUTE.mask("swap_ew"))
    rig.run()
    assert (received(rig, 0), received(rig, 0, 3)) == ([5], [5])


def test_both_colors_obey_a_command_that_enters_as_both():
    routes = f".route 2, RAMP, RAMP\n.route 3, RAMP, RAMP, {BOTH}\n.blocked 3\n"
    rig = run(f"{routes}.switch 2, rx1=WEST\n.switch 3, rx1=WEST\n{send('op0=OP_ADVANCE')}")
    assert received(rig, 0) == received(rig, 0, 3) == [control(op0=1)]
    assert position(rig, 0) == 1
    assert rig.register(registers.SWITCHES, 3) == rig.register(registers.SWITCHES, 2)


@pytest.mark.parametrize(
    ("high", "low", "expected"), [(1, 0, (1, 2, 3)), (1, 1, (1, 2, 3)), (0, 1, (3, 1, 2))]
)
def test_injection_ranks_the_ramp_against_the_links(high, low, expected):
    def order(seed):
        merging = f".route 2, RAMP | EAST, RAMP, teardown=1\n{send(1, 2)}"
        rig = run(merging, f".route 2, RAMP, WEST\n{send(3)}", seed=seed)
        rig.write(registers.INJECT_HIGH.address, high << 2)
        rig.write(registers.INJECT_LOW.address, low << 2)
        rig.write(registers.ROUTES.at(2), rig.register(registers.ROUTES, 2) & 0x3FF)
        rig.run()
        return tuple(received(rig, 0))

    assert {order(seed) for seed in range(8)} == {expected}


def test_a_multicast_ignores_the_edges_in_its_set():
    source = f".route 2, RAMP, RAMP | NORTH | EAST\n{send(1, 'hide0=1', 2)}"
    rig = run(source, f".route 2, WEST, RAMP | EAST{END}")
    assert (received(rig, 0), received(rig, 1), rig.take()) == ([1, 2], [1, 2], {})
