"""Who could unblock the command at the head of a queue, or why nobody will."""

from waferlab.cosim.tensix.diagnose.code import Site
from waferlab.cosim.tensix.diagnose.findings import Cause, Lead
from waferlab.cosim.tensix.diagnose.scene import Actor, Scene
from waferlab.cosim.tensix.diagnose.words import the
from waferlab.cosim.tensix.state import Head
from waferlab.firmware.tensix.commands import PLAIN, Op
from waferlab.firmware.tensix.cores import Core
from waferlab.firmware.tensix.trace import Blocked

_SRC = {Blocked.SRC_A: "SrcA", Blocked.SRC_B: "SrcB"}
# For each queue that can wait for Dst: who hands it over, with which command, and by which call.
_DST = {
    Core.MATH: (Core.PACK, Op.RELEASE, "tile_regs_release", "releases"),
    Core.PACK: (Core.MATH, Op.COMMIT, "tile_regs_commit", "commits"),
}


def need(core: Core, blocked: Blocked) -> str:
    """What a blocked command waits for."""
    if blocked == Blocked.DST:
        other, op, *_ = _DST[core]
        return f"{the(other)} to {op.name.lower()} a half of Dst"
    if core == Core.UNPACK:
        return f"the math core to finish with a bank of {_SRC[blocked]}"
    return f"the unpack core to fill {_SRC[blocked]}"


def lead(scene: Scene, actor: Actor, head: Head) -> Lead:
    here = f"{the(actor.core)}'s queue waits", scene.where(actor)
    if head.blocked == Blocked.DST:
        return _for_dst(scene, actor, here)
    other = Actor(actor.pe, Core.MATH if actor.core == Core.UNPACK else Core.UNPACK)
    if scene.head(other) or not scene.has_ended(other):
        return Lead([scene.through_queue(other)])
    fate = "using every tile that was unpacked" if other.core == Core.MATH else "unpacking a tile"
    return Lead(
        cause=Cause(
            f"{the(other.core)} ended without {fate} into {_SRC[head.blocked]}",
            [here],
            "All three compute cores must make the same calls. Look for one inside UNPACK(), "
            "MATH() or an #if, or under a condition that differs between the cores.",
        )
    )


def _for_dst(scene: Scene, actor: Actor, here: tuple[str, str]) -> Lead:
    core, op, call, verb = _DST[actor.core]
    other = Actor(actor.pe, core)
    sites = [each for each in scene.sites(other, "issue") if _op(each) == op]
    if not sites and not scene.head(other):
        return Lead(cause=Cause(f"{the(core)} never {verb} Dst", [here], f"Add {call}()."))
    if scene.head(other) or scene.ahead(other, sites):
        return Lead([scene.through_queue(other)])
    return Lead(
        cause=Cause(
            f"{the(core)} {verb} Dst fewer times than {the(actor.core)} waits for it",
            [(f"{the(core)} {verb}", scene.where(other, sites[-1].pc)), here],
            f"A {call}() is missing: every use of Dst needs an acquire, a commit, "
            "a wait and a release.",
        )
    )


def _op(site: Site) -> int | None:
    return None if site.rs1 is None else int(PLAIN.unpack(site.rs1).op)
