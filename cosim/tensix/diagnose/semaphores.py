"""Who could change a word of L1 that a core waits on, or why nobody will."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from waferlab.cosim.tensix.diagnose.code import STORES, Site
from waferlab.cosim.tensix.diagnose.findings import Cause, Lead
from waferlab.cosim.tensix.diagnose.scene import Actor, Scene
from waferlab.cosim.tensix.diagnose.words import counted, the, workers
from waferlab.firmware.grid import PE
from waferlab.firmware.tensix.flits import TARGET
from waferlab.firmware.tensix.floorplan import FIRST_VIRTUAL, Floorplan
from waferlab.firmware.tensix.memory_map import MAILBOX

_REMOTE = ("noc.add", "noc.put", "noc.write")
_LINES_SHOWN = 3


class _Setter(NamedTuple):
    actor: Actor
    site: Site


def word_name(scene: Scene, address: int) -> str:
    if address in MAILBOX:
        return "the compute cores' mailbox"
    number = scene.semaphore(address)
    return f"the word at {address:#x}" if number is None else f"semaphore {number}"


def receivers(floorplan: Floorplan, sender: PE, target: int) -> list[PE]:
    """The workers that a transfer to `target` reaches."""
    fields, arch = TARGET.unpack(target), floorplan.arch

    def arc(start: int, end: int, places: tuple[int, ...], side: int) -> set[int]:
        named = dict(enumerate(range(side))) | dict(enumerate(places, FIRST_VIRTUAL))
        start = start if fields.multicast else end
        if start not in named or end not in named:
            return set()
        low, high = (named[end], named[start]) if fields.noc else (named[start], named[end])
        return {(low + step) % side for step in range((high - low) % side + 1)}

    xs = arc(fields.start_x, fields.x, arch.worker_columns, arch.columns)
    ys = arc(fields.start_y, fields.y, arch.worker_rows, arch.rows)
    left_out = sender if fields.multicast and not fields.loopback else None
    return [
        pe for pe, (x, y) in floorplan.workers.items() if x in xs and y in ys and pe != left_out
    ]


class Semaphores:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene

    def lead(self, actor: Actor, address: int, wanted: int | None, *, exactly: bool) -> Lead:
        """A polling loop's `wanted` is not known."""
        scene, name = self._scene, word_name(self._scene, address)
        value, here = (
            scene.word(actor.pe, address),
            (f"{the(actor.core)} waits", scene.where(actor)),
        )
        setters = self._setters(actor, address)
        adders = [each for each in setters if each.site.name == "noc.add"]
        able = [*dict.fromkeys(who for who, site in setters if scene.ahead(who, [site]))]
        wish = "a change" if wanted is None else f"{'' if exactly else 'at least '}{wanted:,}"
        facts = f"it holds {value:,}, and {the(actor.core)} waits for {wish}"
        evidence = [*self._lines(setters), here]
        if adders and exactly and wanted is not None and value > wanted:
            remedy = "Wait for at least that value, or reset the semaphore between its uses."
            overshot = Cause(f"{name} has overshot: {facts}", evidence, remedy)
            return Lead([each for each in able if each.pe == actor.pe], overshot)
        if not setters:
            return Lead(cause=self._never_set(actor, address, facts))
        remedy = "Make the value agree with how many cores signal, and how often."
        senders = len({each.actor for each in adders})
        if wanted is not None and 0 < value == senders < wanted:
            summary = f"{name} gets increments from only {counted(senders, 'core')}: {facts}"
            return Lead(able, Cause(summary, evidence, remedy))
        if not able:
            summary = f"every core that changes {name} has finished doing so: {facts}"
            return Lead(cause=Cause(summary, evidence, remedy))
        if done := {who.pe for who, _ in adders if scene.has_ended(who)}:
            summary = f"{name} gets no more increments from {workers(done)}: {facts}"
            return Lead(able, Cause(summary, evidence, remedy))
        return Lead(able)

    @cached_property
    def _remote(self) -> dict[int | None, list[_Setter]]:
        """By their remote address. A write whose address varies is taken to be one of data."""
        found = defaultdict(list)
        for actor in self._scene.cores(self._scene.states):
            for site in self._scene.sites(actor, *_REMOTE):
                if site.address is not None or site.name != "noc.write":
                    found[site.address].append(_Setter(actor, site))
        return found

    def _setters(self, actor: Actor, address: int) -> list[_Setter]:
        scene = self._scene

        def aimed_here(setters: list[_Setter]) -> list[_Setter]:
            return [
                _Setter(who, site)
                for who, site in setters
                if site.target is None
                or actor.pe in receivers(scene.floorplan, who.pe, site.target)
            ]

        found = [
            _Setter(other, site)
            for other in scene.cores([actor.pe])
            for site in scene.sites(other, *STORES)
            if other != actor and site.rs1 == address
        ]
        found += aimed_here(self._remote[address])
        return found or aimed_here(self._remote[None])

    def _lines(self, setters: list[_Setter]) -> Iterator[tuple[str, str]]:
        lines = {self._scene.where(who, site.pc): who.core for who, site in setters}
        for line, core in [*lines.items()][:_LINES_SHOWN]:
            yield f"{the(core)} signals", line

    def _never_set(self, actor: Actor, address: int, facts: str) -> Cause:
        scene = self._scene
        evidence = [(f"{the(actor.core)} waits", scene.where(actor))]
        summary = f"no other core changes {word_name(scene, address)}: {facts}"
        for who, site in self._remote[address]:
            if site.target is not None:
                reached = receivers(scene.floorplan, who.pe, site.target)
                aim = workers(reached) if reached else "no worker"
                evidence.insert(0, (f"a signal goes only to {aim}", scene.where(who, site.pc)))
                remedy = "Check the sender's coordinates, and on NoC 1 the order of the corners."
                return Cause(summary, evidence, remedy)
        return Cause(summary, evidence, "Check its address, and that a kernel is there to signal.")
