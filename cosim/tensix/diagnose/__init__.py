"""Why a launch failed, from the state of its workers. See docs/tensix/debugging.md."""

from waferlab.cosim.run.failures import CycleLimit, Stalled
from waferlab.cosim.tensix.backend import Backend
from waferlab.cosim.tensix.diagnose.faults import fault
from waferlab.cosim.tensix.diagnose.hangs import explain
from waferlab.cosim.tensix.diagnose.listing import listing
from waferlab.cosim.tensix.diagnose.polling import Watchdog
from waferlab.cosim.tensix.diagnose.scene import Scene
from waferlab.cosim.tensix.diagnose.words import after
from waferlab.cosim.tensix.launched import Launched
from waferlab.firmware.errors import RunError

__all__ = ["Watchdog", "failure", "whereabouts"]


def failure(
    backend: Backend, launched: Launched, cycles: int | None, *, limit: bool = False
) -> RunError:
    """The error for a launch in which a worker halted, or else that met the `limit`, or hangs."""
    scene = Scene(backend, launched)
    if any(state.halt for state in scene.states.values()):
        return fault(scene)
    if limit:
        headline = (
            f"the launch was still running at the limit{after(cycles)}. "
            "If it only needs longer, raise --max-cycles or WAFERLAB_MAX_CYCLES"
        )
        return CycleLimit("\n".join([headline, *listing(scene)]))
    return Stalled("\n".join([f"the launch hangs{after(cycles)}", *explain(scene)]))


def whereabouts(backend: Backend, launched: Launched) -> str:
    """Where each core is, for a user who has interrupted the launch."""
    return "\n".join(["where each core is:", *listing(Scene(backend, launched))])
