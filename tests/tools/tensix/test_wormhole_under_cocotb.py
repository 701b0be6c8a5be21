import json

import pytest
from click.testing import CliRunner

from waferlab.tools.cli import main


def figures(*flags):
    command = ["run", "gemm", "--arch", "wormhole", "--mesh", "2x2", "--json", *flags]
    result = CliRunner().invoke(main, command)
    assert result.exit_code == 0, result.output
    found = json.loads(result.stdout)
    return {name: found[name] for name in ("ok", "cycles", "events", "checked", "outputs")}


@pytest.mark.slow
def test_a_gemm_gives_the_same_figures_under_cocotb_and_on_the_engine():
    found = figures("--backend", "cocotb")
    assert found["checked"] > 100_000
    assert found == figures("--lockstep")
