"""One recorded step: the graph that the wafers run, and what MemoryX does round it."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module

from waferlab.cosim.wse.cstorch import closures, precision
from waferlab.cosim.wse.cstorch.backend import Backend
from waferlab.cosim.wse.cstorch.deferring import deferred_optimizers
from waferlab.cosim.wse.cstorch.losses import Losses, total
from waferlab.cosim.wse.cstorch.nests import tensors_in, with_tensors
from waferlab.cosim.wse.cstorch.optim.values import lending_values, refill_lent_values
from waferlab.cosim.wse.cstorch.scaler import GradScaler
from waferlab.cosim.wse.cstorch.sparse.weights import gradient_mask
from waferlab.cosim.wse.cstorch.stepping import Call, recording, seeds
from waferlab.cosim.wse.cstorch.surroundings import Surroundings
from waferlab.cosim.wse.cstorch.updates import Update
from waferlab.firmware.graph.capture.tensors import Traced, to_array
from waferlab.firmware.graph.capture.tracer import active_tracer, capture
from waferlab.firmware.graph.nodes import mask_name

_KEEP_THE_WEIGHTS = "zero_grad", closures.enqueue.__name__


class Step:
    def __init__(
        self, call: Call, models: Sequence[Module], backend: Backend, around: Surroundings
    ) -> None:
        self._call = call  # which keeps the objects alive that the step is known by
        self._backend = backend
        self.surroundings = around
        self._may_be_skipped = False
        with (
            deferred_optimizers() as self._optimizers,
            recording(self._record),
            lending_values(),
            around.private_copies(),
        ):
            self._trace = capture(self._traced, _tensors(call), models=models)
        around.settle(self._trace.reals)
        self._compiled = backend.cluster.compile(self._trace.graph)

    def run(self, call: Call) -> Any:
        trace, backend, cluster = self._trace, self._backend, self._backend.cluster
        if not backend.is_e2e_execution:
            return with_tensors(self._result, self._blanks)
        with torch.autocast("cpu", enabled=False):  # MemoryX works in f32
            self.surroundings.begin_step()
            refill_lent_values()
            inputs = trace.inputs(_tensors(call), {}, seeds.draw())
            trained = {name: trace.weights[name] for name in trace.graph.gradients}
            for name, weight in trained.items():
                if (mask := gradient_mask(weight)) is not None:
                    inputs[mask_name(name)] = to_array(mask)
            if backend.update:
                backend.update.report(cluster)
            results = cluster.run(self._compiled, inputs)
            after_all = trace.updates_after_all or self._may_be_skipped
            backend.update = Update(trained, self._optimizers, after_all)
            tensors, kept, losses = trace.replay(results.outputs, results.gradients)
        if (loss := total(losses)) is not None:
            backend.loss = loss
            cluster.note_loss(loss)
        # A result may be one of the tensors that the next step fills again.
        self.surroundings.end_step([each.detach().clone() for each in kept])
        return with_tensors(self._result, [each.detach().clone() for each in tensors])

    def _traced(self, *tensors: Tensor) -> tuple[list[Tensor], ...]:
        try:
            with precision.on_wafers(), Losses() as losses:
                self._result = _invoke(self._call, tensors)
        finally:
            kept = self.surroundings.take_kept()
        return [*tensors_in(self._result)], kept, losses.found

    @property
    def _blanks(self) -> list[Tensor]:
        """The results of a step that is only compiled, which have no values."""
        return [
            torch.empty(x.shape, dtype=x.dtype, device="meta") for x in tensors_in(self._result)
        ]

    def _record(self, call: Call) -> None:
        tracer = active_tracer()
        assert tracer
        self._may_be_skipped |= any(isinstance(x, GradScaler) and x.dynamic for x in call.arguments)
        self._may_be_skipped |= isinstance(getattr(call.function, "__self__", 0), torch.GradScaler)
        for group in (group for each in self._optimizers for group in each.param_groups):
            if computed := {key: x for key, x in group.items() if isinstance(x, Traced)}:
                tracer.observe(group.update, computed)
        note = tracer.observe if call.function.__name__ in _KEEP_THE_WEIGHTS else tracer.defer
        note(lambda *tensors: _invoke(call, tensors), *_tensors(call))


def _tensors(call: Call) -> tuple[Tensor, ...]:
    """They are taken out here, since the tracer knows fewer kinds of container."""
    return tuple(tensors_in((call.arguments, call.keywords)))


def _invoke(call: Call, tensors: Sequence[Tensor]) -> Any:
    arguments, keywords = with_tensors((call.arguments, call.keywords), tensors)
    return call.function(*arguments, **keywords)
