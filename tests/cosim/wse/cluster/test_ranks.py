import json
import sys

import pytest

from tests.cosim.wse.cluster.plans import inputs, layers, ran
from tests.support.marks import slow
from tests.support.ranks import mpiexec

PRELUDE = """
import json, os, sys
from tests.cosim.wse.cluster.plans import cluster, echo, inputs, layers
from waferlab.cosim.run.mpi import world
"""


@pytest.mark.parametrize(("ranks", "wafers"), [(2, 3), slow(3, 2)])
def test_every_rank_gets_what_the_first_ranks_inputs_give(ranks, wafers, tmp_path):
    script = f"""{PRELUDE}
with cluster({wafers}, link_gbps=2) as machine:
    results = machine.run(machine.compile(layers({wafers})), inputs(seed=world.rank))
with open(f"{tmp_path}/{{world.rank}}", "w") as file:
    json.dump([results.gradients["a"].tolist(), machine.history.step_cycles], file)
"""
    job = mpiexec(ranks, sys.executable, "-c", script)
    assert job.returncode == 0, job.stderr
    results, history = ran(layers(wafers), inputs(), link_gbps=2)
    for rank in range(ranks):
        found = json.loads((tmp_path / str(rank)).read_text())
        assert found == [results.gradients["a"].tolist(), history.step_cycles]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("spoil(compiled, fault)", "the program faulted\non wafer 1 of 2, in step 3"),
        slow("assert not world.rank, 'of its own'", "of its own"),
    ],
)
def test_a_failure_on_one_rank_ends_all(line, message):
    script = f"""{PRELUDE}
from tests.cosim.wse.cluster.test_failures import fault, spoil
with cluster(2) as machine:
    compiled = machine.compile(echo(2))
    {line}
    machine.run(compiled, inputs())
"""
    job = mpiexec(2, sys.executable, "-c", script)
    assert job.returncode == 1
    assert job.stderr.count(message) == 1
