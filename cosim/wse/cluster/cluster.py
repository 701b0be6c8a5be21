"""`Cluster`: wafers with MemoryX and SwarmX, which run graphs one after another on one clock."""

import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import NamedTuple, Self

from waferlab.cosim.run.mpi import ranks_of
from waferlab.cosim.run.options import from_environment
from waferlab.cosim.run.statistics import StatisticsFile
from waferlab.cosim.wse.cluster.exchange import Exchange
from waferlab.cosim.wse.cluster.history import History, Measured, Pass, Record
from waferlab.cosim.wse.cluster.memoryx import Compiled, MemoryX, Results
from waferlab.cosim.wse.cluster.needs import gradient_arrivals
from waferlab.cosim.wse.cluster.settings import ClusterSettings
from waferlab.cosim.wse.cluster.statistics import figures
from waferlab.cosim.wse.cluster.updates import Updates
from waferlab.cosim.wse.cluster.wafers import Wafers
from waferlab.cosim.wse.options import DeviceOptions
from waferlab.firmware.errors import InputError, RunError
from waferlab.firmware.graph.nodes import Array, Graph
from waferlab.firmware.wse.streaming.plan import Plan
from waferlab.firmware.wse.streaming.planner import choose_plan

__all__ = ["Cluster", "Compiled", "Results"]

_OPTIONS = (
    *("backend", "lockstep", "threads", "lanes", "sleep", "seed", "max_cycles", "back_door"),
    *("waves", "report", "trace", "pes", "window", "tile", "communicator"),
)


class _Outcome(NamedTuple):
    results: Results
    measured: Measured
    arrivals: dict[str, float]  # of the gradients, on the cluster's clock


class Cluster:
    """By default its options come from the `WAFERLAB_` variables.

    Under `mpiexec` every rank calls `run`, and gets the results of the first rank's arguments.
    """

    def __init__(self, settings: ClusterSettings, options: DeviceOptions | None = None) -> None:
        self.settings, self.history = settings, History()
        self._options = options = options or DeviceOptions(**from_environment())
        options.refuse_all_but("a cluster", *_OPTIONS)
        if not (options.waves or options.trace or (options.pes is None and options.window is None)):
            raise InputError("in a cluster, PEs and cycles are chosen only for waves or a trace")
        self._statistics, self._opened_at = StatisticsFile(), time.monotonic()
        # A script may change its folder.
        files = {name: path.absolute() for name, path in options.recordings.items()}
        self._report = files.get("report")
        self._resources = ExitStack()
        self._ranks = self._resources.enter_context(ranks_of(options.communicator))
        own = replace(options, waves=files.get("waves"), trace=files.get("trace"), report=None)
        self._wafers = Wafers(settings.wafers, own, self._ranks)
        self._updates, self._arrivals = Updates(settings.update_rate), dict[str, float]()
        self._clock, self._timed = 0, options.backend_name != "model"
        self._failure: BaseException | None = None
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def seconds(self) -> float | None:
        """The simulated time so far, or None on the model."""
        return self._clock / self.settings.hertz if self._timed else None

    def compile(self, graph: Graph | Plan) -> Compiled:
        arch, wafers = self.settings.arch, self.settings.wafers
        if isinstance(graph, Graph):
            return Compiled(choose_plan(graph, arch, wafers, self.settings.mesh))
        if (target := graph.target) != replace(target, arch=arch, wafers=wafers):
            raise InputError(
                f"the plan is for {target.wafers} x {target.arch.name}, "
                f"and the cluster is {wafers} x {arch.name}"
            )
        return Compiled(graph)

    def run(self, compiled: Compiled, inputs: Mapping[str, Array]) -> Results:
        """`inputs` are by name. A mask that is left out is all ones."""
        if self._closed or self._failure:
            state = "is closed" if self._closed else "was stopped in the middle of a step"
            raise InputError(f"the cluster {state}, and can run no more")
        try:
            results, measured, self._arrivals = self._wafers.lead(
                lambda: self._run(compiled, inputs)
            )
        except InputError:
            raise
        except BaseException as failure:
            self._failure = failure
            raise
        self._clock += measured.record.cycles or 0
        self.history.add(measured)
        return results

    def update(self, bytes_by_weight: Mapping[str, int], after_all: bool = False) -> None:
        """Tell MemoryX's clock that the optimizer has run on the last run's gradients.

        With `after_all`, no weight's update could start until every gradient was in.
        """
        self._updates.schedule(bytes_by_weight, self._arrivals, self._clock, after_all)

    def note_loss(self, value: float) -> None:
        """That of the last run."""
        self.history.steps[-1] = self.history.steps[-1]._replace(loss=float(value))

    def close(self) -> None:
        """Give up the meshes, and save what was asked for. It makes no exchange between ranks."""
        if self._closed:
            return
        self._closed, history = True, self.history
        with self._resources:
            self._wafers.close(self._failure)
        if not (self._ranks.first and history.steps):
            return
        if not self._failure:
            spent = time.monotonic() - self._opened_at
            own = figures(history, self.settings, self._options, spent)
            self._statistics.save([each.cycles for each in history.steps], **own)
        if self._report:
            from waferlab.cosim.wse.cluster.report import save_report  # slow to import

            save_report(self._report, history, self.settings, self._failure)

    def _run(self, compiled: Compiled, inputs: Mapping[str, Array]) -> _Outcome:
        plan, memoryx = compiled.plan, MemoryX(compiled, inputs)
        target, link = plan.target, self.settings.link(plan.target.width)
        free_at = [self._updates.done_at(each.inputs) - self._clock for each in compiled.needs]
        exchange = Exchange(
            memoryx, self._wafers, link, free_at if self._timed else [0] * len(free_at)
        )
        try:
            marks = exchange.run(self._options.max_cycles)
        except KeyboardInterrupt as interrupt:
            self._wafers.halt()
            interrupt.add_note(f"it was {exchange.place(wafer := exchange.laggard())}")
            with suppress(RunError):
                if lines := self._wafers.whereabouts(target, wafer):
                    interrupt.add_note("\n".join(["where each PE is:", *lines]))
            raise interrupt.with_traceback(None) from None  # our frames would only bury that
        cycles, events = exchange.now if self._timed else None, exchange.events
        measured = Measured(
            Record(cycles, training=bool(plan.gradients)),
            (target.width, target.height),
            plan.bytes_used,
            [Pass(step.origin.layer, step.origin.backward) for step in plan.steps],
            marks.tallies(events["multiply_adds"], cycles),
            marks.step_cycles if self._timed else [],
            events,
            exchange.checked,
        )
        arrivals = [self._clock + each for each in exchange.arrivals]
        return _Outcome(memoryx.results(), measured, gradient_arrivals(compiled.needs, arrivals))
