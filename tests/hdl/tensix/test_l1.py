from dataclasses import replace

import pytest

from tests.support.blocks import simulate
from waferlab.firmware.tensix.arch import SMALL
from waferlab.hdl.tensix.l1 import L1

FULL = 0xFFFF


def offer(sim, port, word, count, write=0, data=0, lock=0):
    values = {"valid": count > 0, "word": word, "count": count}
    for name, value in (values | {"write": write, "write_data": data, "lock": lock}).items():
        if name in port.signature.members:
            sim.set(getattr(port, name), value)


def drawn(dice, port):
    count = dice.randint(1, len(port.read_data) // 128)
    word, members = dice.randrange(40), port.signature.members
    if "write" not in members or dice.random() < 0.4:
        return word, count, 0, 0, "lock" in members and dice.random() < 0.5
    masks = [dice.choice((FULL, FULL, dice.randrange(1, FULL))) for _ in range(count)]
    mask = sum(each << 16 * at for at, each in enumerate(masks))
    return word, count, mask, dice.getrandbits(128 * count), False


def merged(old, new, mask):
    bits = sum(0xFF << 8 * at for at in range(16) if mask >> at & 1)
    return old & ~bits | new & bits


@pytest.mark.parametrize("banks", [4, 16])
def test_eight_greedy_ports_share_the_banks_and_none_starves(banks):
    l1 = L1(replace(SMALL, l1_banks=banks, narrow_write_cycles=3))

    async def bench(sim, dice):
        stored, expected, free_from, locked = {}, {}, [0] * banks, {}
        wanted = [drawn(dice, port) for port in l1.ports]
        since, due = [0] * len(wanted), {}
        for cycle in range(250):
            for port, request in zip(l1.ports, wanted, strict=True):
                offer(sim, port, *request)
            for number, words in due.items():
                read = sim.get(l1.ports[number].read_data)
                assert [read >> 128 * at & (1 << 128) - 1 for at in range(len(words))] == words
            due, written, accesses = {}, 0, 0
            for number, (word, count, mask, data, lock) in enumerate(wanted):
                assert cycle - since[number] < 40, f"port {number} starves"
                if not sim.get(l1.ports[number].ready):
                    continue
                for at in range(count):
                    bank, own = (word + at) % banks, mask >> 16 * at & FULL
                    assert free_from[bank] <= cycle
                    assert locked.pop(bank, number) == number
                    locked |= {bank: number} if lock else {}
                    free_from[bank] = cycle + (1 if own in (0, FULL) else 3)
                    written |= bool(own) << bank
                    expected[word + at] = merged(expected.get(word + at, 0), data >> 128 * at, own)
                if not mask:
                    due[number] = [expected[word + at] for at in range(count)]
                unlocking = word, count, 0xF000F % (1 << 16 * count), cycle, False
                wanted[number] = unlocking if lock else drawn(dice, l1.ports[number])
                since[number], accesses = cycle, accesses + count
            assert (sim.get(l1.written), sim.get(l1.words)) == (written, accesses)
            assert not sim.get(l1.asleep)
            answers = []
            for number, bank in enumerate(l1.banks):
                if sim.get(bank.enable):
                    word = sim.get(bank.row) * banks + number
                    answers.append((bank, old := stored.get(word, 0)))
                    stored[word] = merged(old, sim.get(bank.write_data), sim.get(bank.write))
            await sim.tick()
            for bank, value in answers:
                sim.set(bank.read_data, value)
        assert stored == expected

        for port in l1.ports:
            offer(sim, port, 0, 0)
        await sim.tick().repeat(2)
        assert sim.get(l1.asleep)

    simulate(l1, bench)


def test_ports_on_other_banks_all_go_at_once():
    l1 = L1(replace(SMALL, l1_banks=16))

    async def bench(sim, _):
        ports = (l1.packer, 14), (l1.unpackers[0], 34), (l1.unpackers[1], 6)
        for port, word in ports:
            offer(sim, port, word, 4)
        offer(sim, l1.sinks[0], 10, 2)
        offer(sim, l1.sources[1], 28, 2)
        assert sim.get(l1.words) == 16

    simulate(l1, bench)
