"""Each weight's `grad` during a trace, where it stands for the real one of the replay."""

from contextlib import ExitStack

from torch import Tensor

from waferlab.firmware.graph.capture.replay import Replay
from waferlab.firmware.graph.capture.tensors import Storage, Traced


class Gradients:
    """From the start a weight has a stand-in, so that the trace can see it being cleared."""

    def __init__(self, replay: Replay, undo: ExitStack) -> None:
        self._replay = replay
        self._undo = undo
        self._recorded: dict[Tensor, Tensor | None] = {}  # each `grad`, as the replay knows it

    def watch(self, tensor: Tensor) -> None:
        """It passes over a tensor that is not a real leaf."""
        if not (isinstance(tensor, Traced) or tensor.is_meta):
            self.watch_leaf(tensor)

    def watch_leaf(self, tensor: Tensor) -> None:
        if tensor in self._recorded or not (tensor.requires_grad and tensor.is_leaf):
            return
        self._recorded[tensor] = None
        self._undo.callback(setattr, tensor, "grad", tensor.grad)
        for hooks in (tensor._backward_hooks, tensor._post_accumulate_grad_hooks):
            if hooks:  # they run in the replay
                self._undo.callback(hooks.update, dict(hooks))
                hooks.clear()
        self._undo.enter_context(tensor.register_post_accumulate_grad_hook(self._record))  # type: ignore[no-untyped-call]
        self._stand_in(tensor)

    def record(self) -> None:
        """Records every assignment to a `grad` that the program has made."""
        for leaf in list(self._recorded):
            self._record(leaf)

    def _record(self, leaf: Tensor) -> None:
        replay, gradient = self._replay, leaf.grad
        if gradient is self._recorded[leaf]:
            return
        weight = replay.memory.storage(leaf).real
        assert weight is not None
        if gradient is None or replay.is_on_host(replay.memory.storage(gradient)):
            replay.set_gradient(weight, gradient)
        else:
            replay.set_gradient(weight, None)
            if term := replay.memory.read(gradient):
                replay.add_gradient(weight, term)
        self._recorded[leaf] = None
        if gradient is not None:
            self._stand_in(leaf)

    def _stand_in(self, leaf: Tensor) -> None:
        weight = self._replay.memory.storage(leaf)
        storage = Storage(weight.base, gradient_of=weight.real, on_host=True)
        leaf.grad = self._recorded[leaf] = Traced(storage, weight.base)
