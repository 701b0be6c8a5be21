"""Finds out whether a core does the same for ever, unless something else changes its memory."""

from waferlab.cosim.sunway.model.core import Core
from waferlab.cosim.sunway.model.hart import SINK


def spins(core: Core, limit: int) -> bool:
    """Run it for up to `limit` instructions that nothing else can notice.

    It spins if it comes to the top of a loop twice with the same registers, and is left there.
    """
    x, decoded = core.x, core.code.decoded
    seen = set()
    for _ in range(limit):
        pc = core.pc
        instruction = decoded[pc]
        if not instruction.passive:
            break
        core.pc = instruction.act(core, x, pc)
        core.instructions += 1
        if instruction.loops and core.pc <= pc:
            state = pc, *x[:SINK]
            if state in seen:
                return True
            seen.add(state)
    return False
