"""Under `mpiexec` the first rank runs the script, and the others only simulate their wafers.

So a script's random numbers, files and output happen once, as they do on a real cluster.
"""

import pickle
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from typing import Any, NoReturn, cast

import numpy as np

from waferlab.cosim.run.mpi import world
from waferlab.cosim.run.options import from_environment
from waferlab.cosim.wse.cluster.cluster import Cluster, Compiled, Results
from waferlab.cosim.wse.cluster.settings import ClusterSettings
from waferlab.cosim.wse.options import DeviceOptions
from waferlab.firmware.errors import InputError, RunError
from waferlab.firmware.graph.nodes import Array


class LeadingCluster(Cluster):
    """The first rank's, which has the others open theirs and join each run."""

    def __init__(self, settings: ClusterSettings) -> None:
        options = DeviceOptions(**from_environment())
        super().__init__(settings, options)
        _from_first(("open", settings, options))

    def run(self, compiled: Compiled, inputs: Mapping[str, Array]) -> Results:
        _from_first(("run",))
        return super().run(compiled, inputs)


def dismiss() -> None:
    with suppress(RunError):  # a rank has failed, and says why
        _from_first(("exit",))


def serve() -> NoReturn:
    """All that a rank but the first does."""
    with ExitStack() as opened:
        while True:
            match _from_first(None):
                case "open", settings, options:
                    opened.close()
                    cluster = opened.enter_context(Cluster(settings, options))
                case ("run",):
                    # The first rank has the plan, and gets any failure too.
                    with suppress(InputError, RunError):
                        cluster.run(cast(Compiled, None), {})
                case _:
                    break
    raise SystemExit


def _from_first(order: object) -> Any:
    world.meet("cerebras.pytorch")
    own = pickle.dumps(order) if world.first else b""
    return pickle.loads(world.gather(np.frombuffer(own, np.uint8)).tobytes())
