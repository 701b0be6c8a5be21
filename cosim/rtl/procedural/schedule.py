"""Puts words and writes in order, inside as few branches as will skip most of them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from waferlab.cosim.rtl.procedural.guards import Guards, Literal, Literals
from waferlab.cosim.rtl.procedural.lowering import Write
from waferlab.cosim.rtl.procedural.words import MACHINE_BITS, Word

Item = Word | Write

WORTH_A_GUARD = 24  # operations, since a branch is sometimes mispredicted
WORTH_A_BRANCH = 4  # for each of the times that one guard has to be tested


@dataclass
class Branch:
    literal: Literal
    body: list["Item | Branch"]


def cost(item: "Item | Branch") -> int:
    """Roughly, in instructions."""
    if isinstance(item, Branch):
        return 2 + sum(map(cost, item.body))
    if isinstance(item, Write):
        return 3
    each = 2 * len(item.args) if item.op == "join" else 2
    return each * (4 if max(arg.width for arg in (item, *item.args)) > MACHINE_BITS else 1)


@dataclass(eq=False)
class _Region:
    """The items under one chain of guards."""

    literal: Literal | None
    path: tuple["_Region", ...] = ()  # from the outermost, to itself
    children: list["_Region"] = field(default_factory=list)
    ready: list[Item] = field(default_factory=list)
    ready_within: int = 0
    awaited: int = 0  # what its items, and its children's, still need from outside


class _Scheduler:
    """Variables are written in place, so a write comes after every read of its target."""

    def __init__(self, writes: list[Write], known: Collection[Word]) -> None:
        guards = Guards(writes, known)
        words = [word for word in guards.words if word.args and word not in known]
        items: list[Item] = [*words, *writes]
        self._regions: dict[Item, _Region] = {}
        self.root = self._divide(None, (), {item: guards.of(item) for item in items})

        readers: dict[str, list[Item]] = defaultdict(list)
        for word in words:
            read = [arg.detail for arg in word.args if arg.op == "variable"]
            for name in [*read, word.detail] if word.op == "read" else read:
                readers[name].append(word)
        self._missing: dict[Item, int] = {}
        self._users: dict[Item, list[Item]] = defaultdict(list)
        for item in items:
            tested = [region.literal[0] for region in self._regions[item].path if region.literal]
            needs: list[Item] = [word for word in (*item.args, *tested) if word in self._regions]
            if isinstance(item, Write):
                needs += readers[item.target]
                readers[item.target] = [item]
            self._missing[item] = len(needs)
            for need in needs:
                self._users[need].append(item)
                for region in self._entered(need, item):
                    region.awaited += 1
        for item in reversed(items):
            if not self._missing[item]:
                self._release(item)

    def _divide(
        self, literal: Literal | None, outer: tuple[_Region, ...], items: dict[Item, Literals]
    ) -> _Region:
        """Give a region to the guard that skips most, and again among the rest."""
        region = _Region(literal)
        region.path = (*outer, region)
        weights: Counter[Literal] = Counter()
        for item, literals in items.items():
            weights.update(dict.fromkeys(literals, cost(item)))
        while weights:
            # Of equals the latest is the strictest, as it may imply the others.
            best = max(weights, key=lambda each: (weights[each], each[0].number, each[1]))
            if weights[best] < WORTH_A_GUARD:
                break
            inside = {item: literals for item, literals in items.items() if best in literals}
            for item, literals in inside.items():
                weights.subtract(dict.fromkeys(literals, cost(item)))
                del items[item]
            common = frozenset.intersection(*inside.values())
            rest = {item: literals - common for item, literals in inside.items()}
            region.children.append(self._divide(best, region.path, rest))
        self._regions.update(dict.fromkeys(items, region))
        return region

    def _entered(self, need: Item, item: Item) -> Iterator[_Region]:
        """The regions that hold `item`, but not what it needs."""
        shared, path = self._regions[need].path, self._regions[item].path
        for depth in reversed(range(len(path))):
            if depth < len(shared) and shared[depth] is path[depth]:
                return
            yield path[depth]

    def _release(self, item: Item) -> None:
        self._regions[item].ready.append(item)
        for region in self._regions[item].path:
            region.ready_within += 1

    def run(self, region: _Region) -> list[Item | Branch]:
        """All that can be done in a region now. The child that awaits least is entered first."""
        body: list[Item | Branch] = []
        while region.ready_within:
            if not region.ready:
                open_to_us = (child for child in region.children if child.ready_within)
                child = min(open_to_us, key=lambda child: child.awaited)
                assert child.literal
                branch = Branch(child.literal, self.run(child))
                body += [branch] if cost(branch) - 2 > WORTH_A_BRANCH else branch.body
                continue
            body.append(item := region.ready.pop())
            for each in region.path:
                each.ready_within -= 1
            for user in reversed(self._users[item]):
                for each in self._entered(item, user):
                    each.awaited -= 1
                self._missing[user] -= 1
                if not self._missing[user]:
                    self._release(user)
        return body


def schedule(writes: list[Write], known: Collection[Word] = ()) -> list[Item | Branch]:
    """Statements that carry out `writes`, given the variables and the `known` words.

    A variable that a branch tests, or that a write uses as it is, may have been written by then.
    """
    scheduler = _Scheduler(writes, known)
    return scheduler.run(scheduler.root)
