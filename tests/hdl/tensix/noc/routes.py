"""Random flits, and where they must go. It walks the floor plan, as the router does not."""

from itertools import product

from tests.hdl.tensix.noc.links import addressed
from waferlab.firmware.tensix.flits import FLIT, Kind


def walk(plan, noc, leg, start, end):
    """The places from `start` until one is level with `end`."""
    axis, places = leg ^ noc, [start]
    while places[-1][axis] != end[axis]:
        places.append(plan.following(places[-1], noc, leg))
    return places


def rectangle(plan, noc, flit):
    start, end = (flit.start_x, flit.start_y), (flit.x, flit.y)
    arcs = {leg ^ noc: [at[leg ^ noc] for at in walk(plan, noc, leg, start, end)] for leg in (0, 1)}
    return list(product(arcs[0], arcs[1]))


def tree(plan, noc, word):
    """The channel on each (place, leg) by which a flit leaves, and its receivers."""
    flit, links = FLIT.unpack(word), {}
    source, places = (flit.source_x, flit.source_y), rectangle(plan, noc, flit)
    for target in places:
        here = source
        for leg in (0, 1):
            *passed, here = walk(plan, noc, leg, here, target)
            upper = False
            for place in passed:
                after = plan.following(place, noc, leg)
                upper |= after > place if noc else after < place
                links[place, leg] = upper
    if flit.multicast:
        workers = plan.workers.values()
        places = [at for at in places if at in workers and (at != source or flit.loopback)]
    return links, places


def random_flit(plan, dice, source, *, multicast):
    """That is the chance of a multicast. Its data tells it from all others."""
    fields = {"data": dice.getrandbits(256), "address": dice.getrandbits(32)}
    fields |= {name: dice.getrandbits(FLIT.widths[name]) for name in ("last", "core", "size")}
    end, start = dice.choice(plan.places), dice.choice(plan.places)
    if dice.random() >= multicast:
        return addressed(source, end, kind=dice.choice([*Kind]), **fields)
    fields |= {"kind": dice.choice([Kind.WRITE, Kind.ADD]), "loopback": dice.getrandbits(1)}
    return addressed(source, end, start, multicast=1, **fields)
