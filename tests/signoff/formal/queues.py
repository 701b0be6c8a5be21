"""Queues neither lose, duplicate nor reorder a wavelet, and one that is stalled blocks no other."""

from amaranth import Array, Cat, Const, Mux, Signal

from tests.signoff.formal.arbiters import takes_turns
from tests.support.proof import Proof, Tracker
from waferlab.firmware.wse.fabric import COLOR_BITS
from waferlab.firmware.wse.trace import DATAPATH_STAGES
from waferlab.hdl.lib.logic import any_of, at_most_one
from waferlab.hdl.wse.host_port import HostPort
from waferlab.hdl.wse.input_queues import InputQueues
from waferlab.hdl.wse.output_queues import OutputQueues


def number(proof, pattern, count, index):
    """What the planes with those paths hold at one position."""
    return Cat(proof.signal(pattern.format(at)).bit_select(index, 1) for at in range(count))


def input_queues(arch):
    proof = Proof(block := InputQueues(arch), depth=1, cover_depth=7)
    color, wavelet = proof.any_below(arch.program_colors), block.wavelet
    deepest = max(*arch.input_queues, arch.unbound_depth)
    readers, stored = [*block.sources, block.tasks], block.arrives & block.kept
    proof.assume(block.room.bit_select(wavelet.color, 1), stored)
    for at, reader in enumerate(readers):
        proof.assume(block.unread.bit_select(reader.color, 1), reader.pop)
        for other in readers[:at]:
            proof.assume(reader.color != other.color, reader.pop & other.pop)

    queue = Tracker(
        proof,
        deepest,
        push=stored & (wavelet.color == color),
        item=Cat(wavelet.payload, wavelet.control),
        pop=any_of(each.pop & (each.color == color) for each in readers),
    )
    payload, control = queue.item[:-1], queue.item[-1]
    proof.claim("unread_is_true", block.unread.bit_select(color, 1) == (queue.count > 0))
    proof.claim("control_flag", block.control.bit_select(color, 1) == control, queue.due)
    for at, reader in enumerate(readers):
        was_read = proof.past(queue.due & reader.read & (reader.color == color))
        proof.claim(f"reader{at}_gets_it", reader.payload == proof.past(payload), was_read)
    depths = sorted(set(arch.input_queues))
    bound = any_of(proof.signal(f"bound_to_depth{each}").bit_select(color, 1) for each in depths)
    has_room = (queue.count == 0) & (bound | bool(arch.unbound_depth))
    proof.claim("room_whatever_the_others_hold", block.room.bit_select(color, 1), has_room)

    bits = (deepest - 1).bit_length()
    head, tail = (number(proof, f"{end}_bit{{}}", bits, color) for end in ("head", "tail"))
    flags = [block.control, *(proof.signal(f"control{at}") for at in range(1, deepest))]
    flags = Cat(plane.bit_select(color, 1) for plane in flags)
    word = proof.word("payloads_bram", Cat((head + queue.ahead)[:bits], color))
    proof.claim("lemma_level", queue.is_thermometer(number(proof, "level_above{}", deepest, color)))
    proof.claim("lemma_pointers", (head + queue.count)[:bits] == tail)
    proof.claim("lemma_flags", flags >> queue.count == 0)
    held = Cat(word, flags.bit_select(queue.ahead, 1))
    proof.claim("lemma_stored", held == queue.item, queue.following)
    jammed = (block.unread & ~block.room).any() & block.room.bit_select(color, 1)
    proof.cover("read_second_beside_a_jam", was_read & queue.overtaken & jammed)
    return proof


def host_port(arch):
    """Its own Asserts: whatever the bus and the ramp do, it has room for each answer."""
    proof = Proof(block := HostPort(arch), depth=1, cover_depth=10)
    proof.assume(block.room.bit_select(block.wavelet.color, 1), block.push)
    answers = proof.part("answers")
    proof.cover("the_answers_fill_their_queue", answers.filled.all())
    return proof


def output_queues(arch):
    proof = Proof(block := OutputQueues(arch), depth=1, cover_depth=10)
    m, writer, ramp, depths = proof.m, block.writer, block.ramp, arch.output_queues
    chosen = proof.any_below(len(depths))

    def own(name):
        return Array(proof.signal(f"{name}{at}") for at in range(len(depths)))[chosen]

    # The tensor engine: an element starts if its queue is open, and may offer a wavelet as it ends.
    starts = proof.free(len(depths))
    proof.assume(at_most_one(starts) & (starts & ~writer.open == 0))
    proof.assume(starts == 0, writer.claim)
    claimed = Signal(COLOR_BITS)
    with m.If(writer.claim.bit_select(chosen, 1)):
        m.d.sync += claimed.eq(writer.color)
    stages = [(proof.past(starts), proof.past(claimed))]
    while len(stages) < DATAPATH_STAGES:
        stages.append(tuple(map(proof.past, stages[-1])))
    proof.assume(writer.expected == any_of(queues for queues, _ in stages))
    proof.assume(writer.offers & ~stages[-1][0] == 0)

    limit = max(depths) + DATAPATH_STAGES
    leaves = ramp.valid & (block.source == chosen)
    push = writer.offers.bit_select(chosen, 1) & writer.kept
    queue = Tracker(proof, limit, push=push, item=Cat(writer.wavelet, stages[-1][1]), pop=leaves)
    sent = Cat(ramp.wavelet.payload, ramp.wavelet.control, ramp.advance, ramp.wavelet.color)
    color = own("color")
    proof.claim("leaves_as_it_came", sent == queue.item, queue.due & leaves)
    proof.claim("waits_for_ready", ramp.ready.bit_select(ramp.wavelet.color, 1), ramp.valid)
    takes_turns(proof, "arbiter", chosen, (queue.count > 0) & ramp.ready.bit_select(color, 1))

    sizes = [depth + DATAPATH_STAGES for depth in depths]
    ends = [sum(sizes[: at + 1]) for at in range(len(sizes))]
    size, end = (Array(map(Const, each))[chosen] for each in (sizes, ends))

    def slot(offset):
        place = own("head") + offset
        return Mux(place < end, place, place - size)

    coming = [queues.bit_select(chosen, 1) for queues, _ in stages]
    stale = proof.signal("stale").bit_select(chosen, 1)
    proof.claim("lemma_level", queue.is_thermometer(number(proof, "level_above{}", limit, chosen)))
    for at, room in enumerate(sizes):
        level = sum(proof.signal(f"level_above{each}")[at] for each in range(limit))
        proof.claim(f"lemma_room{at}", level + sum(queues[at] for queues, _ in stages) <= room)
    proof.claim("lemma_pointers", slot(queue.count) == own("tail"))
    proof.claim("lemma_color", (own("wanted") == claimed) & (stale | (color == claimed)))
    held = Cat(proof.word("wavelets", slot(queue.ahead)), color)
    proof.claim("lemma_stored", held == queue.item, queue.following)
    for at, (queues, its_color) in enumerate(stages):
        proof.claim(f"lemma_stage{at}", at_most_one(queues) & (~coming[at] | (its_color == color)))
    jammed = (ramp.pending & ~ramp.ready).any()
    proof.cover("leaves_second_beside_a_jam", queue.due & leaves & queue.overtaken & jammed)
    return proof
