"""What each core is doing, from its trace."""

import enum
from typing import NamedTuple

import numpy as np

from waferlab.cosim.record.trace import Batch, Numbers
from waferlab.cosim.sunway.record.code import Code, Kind
from waferlab.cosim.sunway.record.rows import Held
from waferlab.firmware.sunway.memory_map import MAIN_BASE
from waferlab.firmware.sunway.trace import CORE, Wait


class State(enum.IntEnum):
    IDLE = 0
    COMPUTING = 1
    DMA = 2
    MEMORY = 3
    MESSAGE = 4
    BARRIER = 5
    CPES = 6
    FLAG = 7
    HOST = 8
    HALTED = 9


WORDS = {
    State.IDLE: "is idle",
    State.COMPUTING: "computes",
    State.DMA: "waits for DMA",
    State.MEMORY: "waits for main memory",  # on a CPE, in a direct access
    State.MESSAGE: "waits for a message",
    State.BARRIER: "waits at a barrier",
    State.CPES: "waits for CPEs",
    State.FLAG: "polls main memory",
    State.HOST: "waits for the host",
    State.HALTED: "halted",
}
_OF_WAIT = {
    Wait.HOST: State.HOST,
    Wait.PUT: State.MESSAGE,
    Wait.GET: State.MESSAGE,
    Wait.REQUEST: State.MEMORY,  # if it is a `spawn`, for the MPE's stores
    Wait.STOP: State.DMA,
}
_BY_WAIT = np.array([_OF_WAIT.get(each, State.COMPUTING) for each in Wait])
_SKIPPED = 4  # low bits of an address


class Steps(NamedTuple):
    """Each tile had a state, at an instruction, from one cycle until another."""

    tiles: Numbers
    starts: Numbers
    ends: Numbers
    states: Numbers
    slots: Numbers


class Changes(NamedTuple):
    tiles: Numbers
    cycles: Numbers
    old: Numbers
    new: Numbers
    slots: Numbers


class Activity:
    """A core that sleeps goes on doing what its last word said. The MPEs follow the `cpes`."""

    def __init__(self, code: Code, cpes: int, cores: int) -> None:
        self._code, self._cpes = code, cpes
        self._cycle, self._state, self._slot = (Held(cores) for _ in range(3))
        self._went_out, self._is_out, self._is_halted = (Held(cores) for _ in range(3))

    def follow(self, batch: Batch) -> tuple[Steps, Changes]:
        tiles, cycles = batch.x, batch.cycles
        slots = self._code.slots_of(batch.field(CORE, "next_pc"))
        states = self._states(batch, self._code.kinds(slots))
        old, starts = self._state.before(tiles, states), self._cycle.before(tiles, cycles)
        rows = np.flatnonzero(old != states)
        return (
            Steps(tiles, starts, cycles, old, self._slot.before(tiles, slots)),
            Changes(tiles[rows], cycles[rows], old[rows], states[rows], slots[rows]),
        )

    def last_steps(self, end: int) -> Steps:
        starts, states, slots = (each.latest for each in (self._cycle, self._state, self._slot))
        return Steps(np.arange(len(starts)), starts, np.full(len(starts), end), states, slots)

    def _states(self, batch: Batch, kinds: Numbers) -> Numbers:
        tiles, waits, is_mpe = batch.x, batch.field(CORE, "wait"), batch.x >= self._cpes
        accesses = batch.field(CORE, "access", "valid") > 0
        is_far = batch.field(CORE, "access", "address", low=_SKIPPED) >= MAIN_BASE >> _SKIPPED
        went_out = is_mpe | (self._went_out.after(tiles, is_far, accesses) > 0)
        # A CPE that has gone on since its direct access is held up only by its LDM's one port.
        has_moved = accesses | (batch.field(CORE, "first", "valid") > 0)
        is_out = is_mpe | (self._is_out.after(tiles, is_far & accesses, has_moved) > 0)

        states: Numbers = _BY_WAIT[waits]
        states[(waits == Wait.MEMORY) & is_out] = State.MEMORY
        polls = (waits == Wait.PARKED) | (kinds & Kind.POLLS.value > 0)
        states[polls] = np.where(went_out[polls], State.FLAG, State.DMA)
        states[kinds & Kind.POLLS_CPES.value > 0] = State.CPES
        asks = np.flatnonzero(waits == Wait.REQUEST)
        for kind, state in (
            (Kind.DMA, State.DMA),
            (Kind.BARRIER, State.BARRIER),
            (Kind.JOIN, State.CPES),
        ):
            states[asks[kinds[asks] & kind.value > 0]] = state
        states *= batch.field(CORE, "running")
        faults = batch.field(CORE, "fault", "valid")
        if faults.any() or self._is_halted.latest.any():
            states[self._is_halted.after(tiles, faults, faults > 0) > 0] = State.HALTED
        return states
