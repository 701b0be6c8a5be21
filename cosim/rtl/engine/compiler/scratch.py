"""Slots for the values that outlive their blocks, and what a skipped branch must leave in them."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from waferlab.cosim.rtl.engine.compiler.guards import Literal, Literals
from waferlab.cosim.rtl.engine.compiler.words import Word

Settings = dict[Word, Word | None]  # words to set to others, or else to zero

_NEAR_SLOTS = [8] * 2 + [4] * 38 + [1] * 88  # 256 bytes
_SHORT = 1500  # lines of life for each load
_NEVER = 1 << 62
_LINE_BYTES = 64


@dataclass(eq=False)
class Opening:
    """The start of a body, where words may be set before the branches that could change them."""

    words: Settings = field(default_factory=dict)


@dataclass(eq=False)
class Skip:
    """What is done instead of a branch that spans the lines from `start` to `end`."""

    words: Settings
    start: int
    end: int
    path: tuple[Literal, ...]
    within: Opening


@dataclass
class Lives:
    """The lines at which a function makes and uses its words."""

    born: dict[Word, int] = field(default_factory=dict)
    last_use: dict[Word, int] = field(default_factory=dict)
    loads: dict[Word, list[tuple[int, Literals]]] = field(default_factory=dict)  # with their guards
    skips: list[Skip] = field(default_factory=list)


class Scratch:
    """A slot only ever holds words of one size, so rubbish in a flag's is still a flag.

    If words are `small`, a branch's are set before it, side by side, so that one store sets many.
    Short lives then get the near slots, which short instructions reach from their `middle`.
    """

    def __init__(self, start: int, size_of: Callable[[Word], int], *, small: bool) -> None:
        self.size, self._size_of, self._small = start, size_of, small
        self._pools: dict[int, list[int]] = defaultdict(list)
        self._near: dict[int, list[int]] = defaultdict(list)
        for size in _NEAR_SLOTS if small else ():
            self._near[size].append(self._fresh(size))
        self.middle = (start + self.size) // 2  # of the near slots

    def allocate(self, lives: Lives) -> dict[Word, int]:
        """The offset of each word that needs one. It leaves in the skips just what they must do."""
        owners = self._shared(lives, _prune(lives))
        last: dict[Word, int] = {}
        for word, loads in lives.loads.items():
            owner = owners.get(word, word)
            last[owner] = max(last.get(owner, 0), *(line for line, _ in loads))
        for skip in lives.skips:
            skip.words = {
                word: source
                for word, source in skip.words.items()
                if source is None or owners.get(source, source) is not owners.get(word, word)
            }
        slots = self._set_ahead(lives, owners) if self._small else {}
        slots |= self._reused(lives, {word: last[word] for word in last if word not in slots})
        return slots | {word: slots[owner] for word, owner in owners.items()}

    def _shared(self, lives: Lives, defaults: dict[Word, Word]) -> dict[Word, Word]:
        """A word takes over its default's slot, if nothing needs that once the word is made.

        Returns the first owner of each such slot.
        """
        wanted_until = dict(lives.last_use)
        for skip in lives.skips:
            for source in filter(None, skip.words.values()):
                wanted_until[source] = max(wanted_until.get(source, 0), skip.start)
        owners: dict[Word, Word] = {}
        for word in sorted(defaults, key=lives.born.__getitem__):
            source = defaults[word]
            is_free = wanted_until[source] <= lives.born[word]
            if is_free and self._size_of(source) == self._size_of(word):
                wanted_until[source] = _NEVER
                owners[word] = owners.get(source, source)
        return owners

    def _set_ahead(self, lives: Lives, owners: dict[Word, Word]) -> dict[Word, int]:
        """Gives a slot of its own to each word that every skip sets to the same constant."""
        skipped: dict[Word, list[tuple[Skip, Word]]] = defaultdict(list)
        for skip in lives.skips:
            for word in skip.words:
                skipped[owners.get(word, word)].append((skip, word))
        openings: dict[Opening, None] = {}
        for owner, places in skipped.items():
            value, *others = {skip.words[word] for skip, word in places}
            covers = all(skip.start <= lives.born[owner] for skip, _ in places)
            if covers and not others and (value is None or value.op == "constant"):
                outermost = places[-1][0].within
                outermost.words[owner], openings[outermost] = value, None
                for skip, word in places:
                    del skip.words[word]
        slots: dict[Word, int] = {}
        for opening in openings:
            opening.words = {
                word: opening.words[word] for word in sorted(opening.words, key=self._size_of)[::-1]
            }
            slots |= {word: self._fresh(self._size_of(word)) for word in opening.words}
        return slots

    def _reused(self, lives: Lives, last: dict[Word, int]) -> dict[Word, int]:
        """The slot that was freed last is used first, since it is still in the cache."""
        events = [(lives.born[word], 0, word) for word in last]
        events += [(line, 1, word) for word, line in last.items()]
        slots: dict[Word, int] = {}
        free = defaultdict(list, {size: offsets[::-1] for size, offsets in self._pools.items()})
        near = defaultdict(list, {size: offsets[::-1] for size, offsets in self._near.items()})
        for *_, word in sorted(events, key=lambda event: event[:2]):
            size = self._size_of(word)
            if word in slots:
                (near if slots[word] in self._near[size] else free)[size].append(slots[word])
            elif near[size] and last[word] - lives.born[word] <= _SHORT * len(lives.loads[word]):
                slots[word] = near[size].pop()
            elif free[size]:
                slots[word] = free[size].pop()
            else:
                slots[word] = self._fresh(size)
                self._pools[size].append(slots[word])
        return slots

    def reserve(self, size: int) -> int:
        """The offset of an area that is none of its business, on a line of the cache."""
        return self._fresh(-(-size // _LINE_BYTES) * _LINE_BYTES, _LINE_BYTES)

    def _fresh(self, size: int, alignment: int = 0) -> int:
        alignment = alignment or size
        offset = -(-self.size // alignment) * alignment
        self.size = offset + size
        return offset


def _prune(lives: Lives) -> dict[Word, Word]:
    """Drops from each skip what is not read after it. Returns the words that others are set to."""
    defaults = {}
    for skip in reversed(lives.skips):
        path, outer = frozenset(skip.path), frozenset(skip.path[:-1])
        for word, source in list(skip.words.items()):
            # A later branch with the same guards is skipped too.
            if all(line < skip.end or path <= guards for line, guards in lives.loads.get(word, ())):
                del skip.words[word]
            elif source and source in lives.born:
                lives.loads.setdefault(source, []).append((skip.end, outer))
                defaults[word] = source
    return defaults
