"""Arbiters starve no one."""

from amaranth import Cat, Const, Mux, Signal

from tests.support.proof import Proof
from waferlab.firmware.wse.fabric import RAMP, Direction
from waferlab.firmware.wse.registers import TASKS
from waferlab.hdl.lib.arbiter import RoundRobin, WideRoundRobin
from waferlab.hdl.lib.logic import any_of, at_most_one
from waferlab.hdl.wse.router.selection import InputSelection

LONGEST_WAIT = 4 * len(Direction)  # a turn, with its handover, is four cycles


def _ahead(proof, path):
    """The requesters after the last winner."""
    arbiter = proof.part(path)
    if isinstance(arbiter, WideRoundRobin):
        return (Const(-2, 64) << proof.signal(f"{path}.last"))[: len(arbiter.requests)]
    return proof.signal(f"{path}.ahead")


def takes_turns(proof, path, requester, waits):
    """While a requester `waits`, the `RoundRobin` at `path` always grants, and no one twice."""
    m, name = proof.m, path.replace(".", "_") or "arbiter"
    arbiter, ahead = proof.part(path), _ahead(proof, path)
    mine, passed = Const(1) << requester, Signal.like(ahead)
    with m.If(~waits | arbiter.advance & (arbiter.grant & mine).any()):
        m.d.sync += passed.eq(0)
    with m.Elif(arbiter.advance):
        m.d.sync += passed.eq(passed | arbiter.grant)
    proof.claim(
        f"{name}_starves_no_one", arbiter.grant.any() & (arbiter.grant & passed == 0), waits
    )

    before_mine = Mux((ahead & mine).any(), ahead & mine - 1, ahead | mine - 1)
    proof.claim(f"{name}_lemma_passed", passed & (before_mine | mine) == 0)
    return passed


def _round_robin(kind, count):
    proof = Proof(arbiter := kind(count), depth=1, cover_depth=4)
    requester, grant = proof.any_below(count), arbiter.grant
    passed = takes_turns(proof, "", requester, arbiter.requests.bit_select(requester, 1))
    proof.claim("index_is_the_grant", grant == Const(1) << arbiter.index, arbiter.valid)
    proof.cover("granted_after_another", passed.any() & grant.bit_select(requester, 1))
    return proof


def task_arbiter(arch):
    return _round_robin(WideRoundRobin, TASKS)


def thread_arbiter(arch):
    return _round_robin(RoundRobin, arch.microthreads)


def input_selection(arch):
    """While a color has room, and senders use their turns, none of its directions waits long."""
    proof = Proof(block := InputSelection(arch), depth=LONGEST_WAIT + 2, cover_depth=LONGEST_WAIT)
    m, color, way = proof.m, proof.any_below(arch.colors), proof.any_below(len(Direction))

    def of_color(planes):
        return Cat(plane.bit_select(color, 1) for plane in planes)

    rx, pending, selected = map(of_color, (block.rx, block.pending, block.selected))
    sends = selected & pending
    pushes = Cat(sends[each] if each is RAMP else proof.past(sends[each]) for each in Direction)
    proof.assume(block.pushed.bit_select(color, 1) == any_of(pushes))
    proof.assume(~(block.ramp_first | block.ramp_last).bit_select(color, 1))
    proof.assume(rx == proof.any_below(1 << len(Direction)))

    waits, waited = (rx & pending & ~pushes).bit_select(way, 1), Signal(range(LONGEST_WAIT + 2))
    m.d.sync += waited.eq(Mux(waits, waited + 1, 0))
    proof.claim("starves_no_direction", waited <= LONGEST_WAIT)
    proof.claim("one_pushes_at_a_time", at_most_one(pushes))
    proof.cover("pushes_after_three_others", (waited >= 12) & pushes.bit_select(way, 1))
    return proof
