"""Claims about a whole tile. Nothing is assumed of its links, or of what its banks hold."""

from amaranth import Cat, Value
from amaranth.hdl._mem import MemoryInstance
from amaranth.lib.wiring import In

from tests.support.proof import Proof
from waferlab.cosim.rtl.asserts import drop_checkers
from waferlab.firmware.wse.trace import DATAPATH_STAGES
from waferlab.hdl.lib.block import flat_ports
from waferlab.hdl.lib.logic import any_of
from waferlab.hdl.lib.planes import gaps
from waferlab.hdl.riscv.decoder import Unit
from waferlab.hdl.wse.address_map import banking
from waferlab.hdl.wse.tile import Tile


def banks(arch):
    """Of the crossbar's five ports, at most one uses a bank in a cycle, and the bank serves it."""
    proof = Proof(tile := Tile(arch), depth=1, cover_depth=8, within=["memory"])
    ports, bits = proof.part("memory.crossbar").ports, banking(arch).column_bits
    for at, bank in enumerate(tile.banks):
        column, half = divmod(at, 2)
        words = [port.window[half] for port in ports]
        users = Cat(
            port.go & word.used & (word.pair[:bits] == column)
            for port, word in zip(ports, words, strict=True)
        )
        proof.claim(f"bank{at}_works_only_for_a_user", bank.enable == users.any())
        for user, (port, word) in enumerate(zip(ports, words, strict=True)):
            write = port.write.word_select(half, arch.word_bytes)
            data = port.write_data.word_select(half, 8 * arch.word_bytes)
            served = (bank.row == word.pair[bits:][: len(bank.row)]) & (bank.write == write)
            served &= (write == 0) | (bank.write_data == data)
            proof.claim(f"bank{at}_serves_port{user}", served, users[user])
    proof.cover("a_bank_is_used", any_of(bank.enable for bank in tile.banks))
    return proof


def _empty_stages_are_blank(proof):
    for number in range(1, DATAPATH_STAGES + 1):
        stage = proof.signal(f"tensor.datapath.stage{number}")
        proof.claim(f"lemma_stage{number}_is_blank", stage == 0, ~stage[0])


def engine(arch):
    """The Asserts of the tile itself and of the blocks that run a program, whatever it is."""
    within = "", "core", "scheduler", "tensor"
    proof = Proof(tile := Tile(arch), depth=2, cover_depth=1, within=within)
    proof.claim("lemma_halted", tile.halted, proof.signal("core.checker.halted"))
    execute = proof.part("core.execute")
    checks_stack = execute.legal & execute.control.checks_stack
    proof.claim("lemma_stack_check", execute.control.unit == Unit.ALU, checks_stack)
    _empty_stages_are_blank(proof)
    return proof


def _fragments(fragment, path):
    yield path, fragment
    for part, name, _ in fragment.subfragments:
        yield from _fragments(part, f"{path}_{name}")


def sleep(arch):
    """Asleep, no register changes and no memory is written. It stays so while its inputs do."""
    proof = Proof(tile := Tile(arch), depth=2, cover_depth=8, within=())
    drop_checkers(proof.fragment)  # their registers are no part of the tile
    slept = proof.past(tile.asleep)
    for path, fragment in _fragments(proof.fragment, "tile"):
        if isinstance(fragment, MemoryInstance):
            writes = any_of(port._en.any() for port in fragment._write_ports)
            proof.claim(f"{path}_is_not_written", ~writes, tile.asleep)
            state = [port._data for port in fragment._read_ports if port._domain == "sync"]
        else:
            statements = fragment.statements.get("sync")
            state = list(statements._lhs_signals()) if statements else []
        if state:
            proof.claim(f"{path}_keeps_its_state", Cat(state) == proof.past(Cat(state)), slept)
    _empty_stages_are_blank(proof)
    for queues, limit in (
        ("input_queues", max(*arch.input_queues, arch.unbound_depth)),
        ("output_queues", max(arch.output_queues) + DATAPATH_STAGES),
    ):
        planes = [proof.signal(f"{queues}.level_above{level}") for level in range(limit)]
        proof.claim(f"lemma_{queues}_count_in_unary", gaps(planes) == 0)

    ports = flat_ports(tile).items()
    inputs = Cat(
        Value.cast(value) for name, (flow, value) in ports if flow == In and name != "cycle"
    )
    proof.claim("stays_asleep", tile.asleep, slept & (inputs == proof.past(inputs)))
    proof.cover("sleeps_and_wakes", proof.past(slept) & slept & ~tile.asleep)
    return proof
