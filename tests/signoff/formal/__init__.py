# amaranth: UnusedElaboratable=no
"""Proofs with SymbiYosys and z3."""

from tests.signoff.formal import arbiters, queues, router, tile
from tests.signoff.parts import Row, in_parallel

PROOFS = {
    "the task arbiter starves no one": arbiters.task_arbiter,
    "a thread arbiter starves no one": arbiters.thread_arbiter,
    "input selection starves no one": arbiters.input_selection,
    "input queues": queues.input_queues,
    "output queues": queues.output_queues,
    "the host port": queues.host_port,
    "the router": router.router,
    "a bank serves one access": tile.banks,
    "the Asserts of the core, scheduler and tensor engine": tile.engine,
    "asleep, nothing changes": tile.sleep,
}


def formal(arch, folder):
    proofs = {title: make(arch) for title, make in PROOFS.items()}

    def row(title):
        proof = proofs[title]
        failed = [v for v in proof.check(folder / PROOFS[title].__name__) if v.status != "PASS"]
        found = f"{len(proof.claims)} claims, {len(proof.asserts)} of them the RTL's Asserts, "
        found += f"{proof.depth}-induction; covers: {len(proof.covers)}"
        why = "; ".join(f"{each.status}: {', '.join(each.broken)}" for each in failed)
        return Row(f"proof: {title}", arch.name, why or found, not failed)

    return in_parallel(row, proofs)
