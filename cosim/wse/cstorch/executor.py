"""The loop of a run: its batches, the ends of its steps, and its checkpoint steps."""

import itertools
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from waferlab.cosim.run.values import Count
from waferlab.cosim.wse.cstorch.backend import required_backend
from waferlab.cosim.wse.cstorch.closures import one_step
from waferlab.cosim.wse.cstorch.distributed import ClusterConfig
from waferlab.cosim.wse.cstorch.loaders import DataLoader
from waferlab.cosim.wse.cstorch.progress import progress
from waferlab.cosim.wse.cstorch.sparse.weights import prepare_step
from waferlab.firmware.errors import InputError


class RateTracker:
    """Samples in a second of the host's own time, which says nothing of a real cluster."""

    def __init__(self) -> None:
        self.total_samples = 0
        self.rate = 0.0  # of the latest step
        self._start = self._latest = time.perf_counter()

    @property
    def total_time(self) -> float:
        return time.perf_counter() - self._start

    @property
    def global_rate(self) -> float:
        return self.total_samples / self.total_time

    samples_per_sec = global_rate

    def add(self, samples: int) -> None:
        before, self._latest = self._latest, time.perf_counter()
        self.total_samples += samples
        self.rate = samples / (self._latest - before)


@dataclass
class Profiler:
    rate_tracker: RateTracker = field(default_factory=RateTracker)

    def rate(self) -> float:
        return self.rate_tracker.rate

    def global_rate(self) -> float:
        return self.rate_tracker.global_rate


class DataExecutor:
    """Gives `num_steps` batches, and starts the loader again whenever that runs out.

    Every `checkpoint_steps`-th step is a checkpoint step, and so is the last.
    """

    def __init__(
        self,
        dataloader: DataLoader,
        num_steps: int | None = None,
        checkpoint_steps: int | None = None,
        activation_steps: int | None = None,
        profiler_activities: object = None,
        *,
        cs_config: ClusterConfig | None = None,
        writer: Any = None,
        micro_batch_size: object = None,
        **unknown: object,
    ) -> None:
        if not isinstance(dataloader, DataLoader):
            raise InputError("an executor needs a cstorch.utils.data.DataLoader(input_fn, ...)")
        if unknown:
            raise InputError(f"a DataExecutor has no argument {', '.join(unknown)}")
        self.dataloader, self.backend = dataloader, required_backend()
        self.writer = writer
        if cs_config:
            self.backend.configure(cs_config)
        steps = _length(dataloader) if num_steps is None else num_steps
        steps = Count(lowest=1).checked("num_steps", steps)
        self._steps: int = steps if self.backend.is_e2e_execution else 1
        self._checkpoint_steps: int = Count().checked("checkpoint_steps", checkpoint_steps or 0)
        self.iteration = -1
        self.profiler = Profiler()

    @property
    def user_iteration(self) -> int:
        return self.iteration + 1

    @property
    def is_initial_step(self) -> bool:
        return self.iteration == 0

    @property
    def on_final_iteration(self) -> bool:
        return self.user_iteration == self._steps

    def __len__(self) -> int:
        return self._steps

    def __iter__(self) -> Iterator[Any]:
        backend, every = self.backend, self._checkpoint_steps
        prepare_step()
        self.profiler = Profiler()
        _running.append(self)
        try:
            with progress(self._steps) as show:
                for step, batch in enumerate(itertools.islice(self._batches(), self._steps)):
                    self.iteration = step
                    is_due = every and (self.user_iteration % every == 0 or self.on_final_iteration)
                    backend.loss = None
                    with one_step(is_checkpoint=bool(is_due), runs=backend.is_e2e_execution):
                        yield batch
                        self.profiler.rate_tracker.add(self.dataloader.batch_size or 0)
                    show(self.user_iteration, backend.loss, backend.simulated_seconds)
        finally:
            _running.remove(self)

    def _batches(self) -> Iterator[Any]:
        # A loader that resumes at its very end has nothing to give until it starts again.
        empty_passes = 0
        while empty_passes < 2:
            empty_passes += 1
            for batch in self.dataloader:
                empty_passes = 0
                yield batch
        raise InputError(
            f"the loader has no batch for step {self.user_iteration + 1}: is its data smaller "
            "than one batch, or an iterator that cannot start again?"
        )


_running: list[DataExecutor] = []


def current_executor() -> DataExecutor:
    if not _running:
        raise InputError("no DataExecutor is running")
    return _running[-1]


def compute_num_steps(
    dataloader: Any,
    initial_step: int = 0,
    num_steps: int | None = None,
    max_steps: int | None = None,
    num_epochs: int | None = None,
    steps_per_epoch: int | None = None,
    grad_accum_steps: int = 1,
) -> int:
    """The fewest updates that any of the limits allows."""
    limits = [] if num_steps is None else [num_steps]
    if max_steps is not None:
        limits.append(max_steps - initial_step)
    if num_epochs is not None:
        limits.append(num_epochs * ((steps_per_epoch or _length(dataloader)) // grad_accum_steps))
    if min(limits, default=0) < 1:
        raise InputError(
            "num_steps, max_steps or num_epochs must be given, and leave a step to run"
        )
    return min(limits)


def _length(dataloader: Any) -> int:
    if isinstance(dataloader, DataLoader):
        dataloader = dataloader.dataloader
    try:
        return len(dataloader)
    except TypeError:
        raise InputError("the loader has no length, so the executor needs num_steps") from None
