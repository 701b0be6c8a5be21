"""Who could end a wait for a circular buffer, or why nobody will."""

from waferlab.cosim.tensix.diagnose.code import Site
from waferlab.cosim.tensix.diagnose.findings import Cause, Lead
from waferlab.cosim.tensix.diagnose.scene import Actor, Scene
from waferlab.cosim.tensix.diagnose.words import counted, joined, the
from waferlab.firmware.tensix.cores import HANDLE, Core

_CALLS = {"cb.push": "cb_push_back", "cb.pop": "cb_pop_front"}


class BufferWait:
    """A core's wait for `pages` of the buffer `handle`."""

    def __init__(self, scene: Scene, actor: Actor, handle: int, pages: int) -> None:
        self._scene, self._actor, self._pages = scene, actor, pages
        self._number, self._capacity = HANDLE.unpack(handle)
        self._state, self._name = scene.buffer(actor.pe, self._number), f"buffer {self._number}"
        self._me, self._here = the(actor.core), (f"{the(actor.core)} waits", scene.where(actor))

    def for_pages(self) -> Lead:
        if self._pages > self._capacity:
            return self._too_many("A wait counts from the last pop, so pop sooner")
        producers = self._users("cb.push", self._state.producers)
        able, rival = self._able(producers), self._rival()
        if not able:
            return Lead(cause=rival or self._starved(producers))
        for producer in able:
            state = self._scene.core(producer)
            is_reserving = state.waiting == "cb.reserve" and not producer.queue
            if is_reserving and HANDLE.unpack(state.rs1).buffer == self._number:
                return Lead(able, rival or self._too_small(producer))
        return Lead(able, rival)

    def for_room(self) -> Lead:
        if self._pages > self._capacity:
            return self._too_many("Reserve fewer at a time")
        consumers = self._users("cb.pop", self._state.consumers)
        if able := self._able(consumers):
            return Lead(able)
        return Lead(cause=self._left_full(consumers))

    def _sites(self, actor: Actor, name: str, *, surely: bool) -> list[Site]:
        """Those that name this buffer, or else those that might."""
        wanted = self._number if surely else None
        return [
            each
            for each in self._scene.sites(actor, name)
            if (None if each.rs1 is None else HANDLE.unpack(each.rs1).buffer) == wanted
        ]

    def _users(self, name: str, seen: frozenset[Core] = frozenset()) -> dict[Actor, list[Site]]:
        """The cores that do that to this buffer. Failing any, those that might."""
        cores = self._scene.cores([self._actor.pe])
        sure = [each for each in cores if each.core in seen or self._sites(each, name, surely=True)]
        found = {
            each: self._sites(each, name, surely=True) + self._sites(each, name, surely=False)
            for each in sure or cores
        }
        return {actor: sites for actor, sites in found.items() if sites or sure}

    def _able(self, users: dict[Actor, list[Site]]) -> list[Actor]:
        """Those that have it ahead of them, or perhaps in their queue."""
        scene, is_queued = self._scene, self._state.used > self._state.filled
        return [
            scene.through_queue(actor)
            for actor, sites in users.items()
            if scene.ahead(actor, sites) or (is_queued and scene.head(actor))
        ]

    def _too_many(self, advice: str) -> Lead:
        summary = (
            f"{self._me} waits for {counted(self._pages, 'page')} of {self._name}, "
            f"which can hold only {self._capacity:,}"
        )
        return Lead(cause=Cause(summary, [self._here], f"{advice}, or make the buffer larger."))

    def _too_small(self, producer: Actor) -> Cause:
        wanted = self._scene.core(producer).rs2
        return Cause(
            f"{self._name} is too small for both its users: of its {self._capacity:,} pages, "
            f"{self._me} waits for {self._pages:,} and has {self._state.filled:,}, "
            f"while {the(producer.core)} waits for room for {wanted:,} more",
            [self._here, (f"{the(producer.core)} waits", self._scene.where(producer))],
            f"Give it at least {self._state.used + wanted:,} pages, or push and pop equal numbers.",
        )

    def _rival(self) -> Cause | None:
        if not (others := sorted(self._state.consumers - {self._actor.core})):
            return None
        other, last = self._actor._replace(core=others[0]), self._state.last_pop
        pcs = [last.pc] if last and last.core == other.core else []
        pcs += [each.pc for each in self._sites(other, "cb.pop", surely=True)]
        return Cause(
            f"{self._name} has two consumers: {the(other.core)} popped pages "
            f"that {self._me} still waits for",
            [
                *((f"{the(other.core)} pops", self._scene.where(other, pc)) for pc in pcs[:1]),
                self._here,
            ],
            "A page can be popped only once. Give each consumer a buffer of its own.",
        )

    def _starved(self, producers: dict[Actor, list[Site]]) -> Cause:
        if not producers:
            return self._missing("cb.push", "cb.reserve", "pushes to", "reserves")
        state, names = self._state, joined(the(each.core) for each in producers)
        evidence = [
            (f"{the(actor.core)} could push", self._scene.where(actor, sites[0].pc))
            for actor, sites in producers.items()
            if sites
        ]
        if last := state.last_push:
            actor = self._actor._replace(core=last.core)
            evidence = [("the last push is", self._scene.where(actor, last.pc))]
        has_ended = all(map(self._scene.has_ended, producers))
        return Cause(
            f"{names} {'ended' if has_ended else 'went on'} after pushing "
            f"{counted(state.pushed, 'page') if state.producers else 'nothing'} to {self._name}, "
            f"but {self._me} waits for {self._pages - state.filled:,} more",
            [*evidence, self._here],
            "Make both kernels count the same number of pages.",
        )

    def _left_full(self, consumers: dict[Actor, list[Site]]) -> Cause:
        if not consumers:
            return self._missing("cb.pop", "cb.wait", "pops", "takes pages")
        state, names = self._state, joined(the(each.core) for each in consumers)
        evidence = []
        if last := state.last_pop:
            actor = self._actor._replace(core=last.core)
            evidence = [("the last pop is", self._scene.where(actor, last.pc))]
        popped = (state.pushed - state.used) % (1 << 16)
        has_ended = all(map(self._scene.has_ended, consumers))
        return Cause(
            f"{names} {'ended' if has_ended else 'went on'} after popping "
            f"{counted(popped, 'page') if last else 'nothing'} from {self._name}, "
            f"so {self._me} has no room for more",
            [*evidence, self._here],
            "Pop every page that is pushed, and make both kernels count the same number.",
        )

    def _missing(self, name: str, partner: str, verb: str, partner_verb: str) -> Cause:
        evidence = [
            (f"{the(actor.core)} {partner_verb}", self._scene.where(actor, site.pc))
            for actor in self._scene.cores([self._actor.pe])
            for site in self._sites(actor, partner, surely=True)[:1]
        ]
        for actor in self._scene.cores([self._actor.pe]):
            for site in self._scene.sites(actor, name, anywhere=True):
                if site.rs1 is not None and HANDLE.unpack(site.rs1).buffer == self._number:
                    skipped = f"{the(actor.core)} skips the call", self._scene.where(actor, site.pc)
                    summary = f"with this worker's arguments, no kernel {verb} {self._name}"
                    return Cause(summary, [skipped, self._here], "Check its runtime arguments.")
        remedy = f"Add the missing {_CALLS[name]}, or check the buffer's number."
        return Cause(f"no kernel {verb} {self._name}", [*evidence, self._here], remedy)
