"""One aten operation at a time, as a view, as nodes, as other operations, or in the replay."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._decomp import decomposition_table
from torch._ops import OpOverload
from torch.utils._mode_utils import no_dispatch

from waferlab.firmware.errors import InputError
from waferlab.firmware.graph.capture.bounds import Bounds
from waferlab.firmware.graph.capture.replay import Replay
from waferlab.firmware.graph.capture.rules import RULES
from waferlab.firmware.graph.capture.rules.complex import COMPLEX_RULES
from waferlab.firmware.graph.capture.rules.registry import TAKING_EMPTY, Call, Rule
from waferlab.firmware.graph.capture.signatures import (
    Arguments,
    Inference,
    Keywords,
    is_view,
    map_operands,
    name_of,
    operands,
    with_defaults,
    written,
)
from waferlab.firmware.graph.capture.tensors import Geometry, Storage, Traced, graph_type, to_array
from waferlab.firmware.graph.capture.trace import SEED
from waferlab.firmware.graph.nodes import MAX_INT, DType, Input, Map, Reduce, Role, ancestry
from waferlab.firmware.graph.simplifier import literal
from waferlab.firmware.graph.terms import Term, constant

aten = torch.ops.aten

READS_A_VALUE = (
    "it needs a tensor's value, which is not known while the step is traced. To read a value, "
    "pass the tensor to a step_closure. To choose by one, use torch.where or masked_fill"
)
_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
_READING_TAGS = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
_PLACEMENT = {
    "layout",
    "device",
    "pin_memory",
    "memory_format",
    "non_blocking",
    "generator",
    "dtype",
    "out",
}


class Translator:
    def __init__(self, replay: Replay, bounds: Bounds) -> None:
        self._replay, self._bounds, self._memory = replay, bounds, replay.memory
        self._builder = self._memory.builder
        self._inference = Inference()
        self._seed = Term(self._builder, self._memory.input(SEED, (), Role.STATE, DType.INT))
        self._saved: dict[Any, Any] = {}
        self._decomposing: set[OpOverload] = set()

    def translate(
        self, operation: OpOverload, arguments: Arguments, keywords: Keywords, tracing: Any
    ) -> Any:
        """`tracing` is the context in which the operations of a decomposition are seen."""
        name, memory = name_of(operation), self._memory
        if name == "lift_fresh" and not isinstance(arguments[0], Traced):
            return self._literal(arguments[0])
        if name == "_local_scalar_dense":
            return self._number(arguments[0])
        if _is_composite(operation):
            with tracing:
                return operation._op_dk(_COMPOSITE, *arguments, **keywords)
        if _reads_values(operation, arguments):
            raise InputError(READS_A_VALUE)
        if torch.Tag.inplace_view in operation.tags:
            return self._restride(operation, arguments, keywords)
        if is_view(operation) and name not in COMPLEX_RULES:
            return self._view(operation, arguments, keywords)
        tensors = operands(Tensor, (arguments, keywords))
        if any(self._replay.is_on_host(memory.storage(each)) for each in tensors):
            return self._on_host(operation, arguments, keywords, tensors)
        if rule := _rule(name, arguments, keywords):
            return self._by_rule(rule, operation, arguments, keywords)
        if operation in self._decomposing or not (decomposition := _decomposition(operation)):
            raise InputError("the tensor graph has no such operation")
        self._decomposing.add(operation)
        try:
            with tracing:
                return decomposition(*arguments, **keywords)
        finally:
            self._decomposing.remove(operation)

    def _infer(self, operation: OpOverload, arguments: Arguments, keywords: Keywords) -> Any:
        given = map_operands(Tensor, self._memory.geometry, (arguments, keywords))
        return self._inference.results(operation, *given)

    def _literal(self, tensor: Tensor) -> Traced:
        storage = Storage(Geometry.of(tensor).dense())
        if tensor.numel():
            with torch._C.DisableTorchFunction():  # or this would pass for the program's own read
                values = to_array(tensor)
            storage.node = constant(self._builder, values, graph_type(tensor.dtype)).node
        return Traced(storage, storage.base)

    def _number(self, tensor: Tensor) -> Any:
        term = None if self._memory.storage(tensor).on_host else self._memory.read(tensor)
        if term is None or (value := literal(term.node)) is None:
            raise InputError(READS_A_VALUE)
        return torch.tensor(value.item(), dtype=tensor.dtype).item()

    def _view(self, operation: OpOverload, arguments: Arguments, keywords: Keywords) -> Any:
        if operation is aten.view.dtype and arguments[1] is not arguments[0].dtype:
            raise InputError("a tensor's bits cannot be taken as another type")
        storage = self._memory.storage(arguments[0])
        results = self._infer(operation, arguments, keywords)
        return map_operands(Geometry, lambda view: Traced(storage, view), results)

    def _restride(self, operation: OpOverload, arguments: Arguments, keywords: Keywords) -> Tensor:
        tensor: Tensor = arguments[0]
        if name_of(operation) in ("resize", "resize_as", "set") or not isinstance(tensor, Traced):
            raise InputError("this tensor's shape cannot be changed in place")
        view = self._infer(operation, arguments, keywords)
        with no_dispatch():
            tensor.as_strided_(view.shape, view.strides, view.offset)
        return tensor

    def _on_host(
        self, operation: OpOverload, arguments: Arguments, keywords: Keywords, tensors: list[Tensor]
    ) -> Any:
        replay, memory = self._replay, self._memory
        targets = list(written(operation, arguments, keywords))
        weight = memory.storage(targets[0]).gradient_of if targets else None
        accumulates = _is_accumulating(operation) and not memory.storage(arguments[1]).on_host
        if weight is not None and accumulates:
            if term := memory.read(arguments[1]):
                replay.add_gradient(weight, term)
            return arguments[0]
        if any(map(self._is_activation, tensors)):
            raise InputError(
                "it mixes the batch with a gradient, or with a weight that has been updated. "
                "A step may update the weights only after its last forward and backward pass"
            )
        results = self._infer(operation, arguments, keywords)
        for each in targets:
            replay.move_to_host(memory.storage(each))
        if not targets:
            results = map_operands(Geometry, lambda each: _fresh(each, on_host=True), results)
        replay.operation(
            operation, arguments, keywords, [each.held_in for each in operands(Traced, results)]
        )
        return _returned(operation, targets) if targets else results

    def _is_activation(self, tensor: Tensor) -> bool:
        storage = self._memory.storage(tensor)
        if storage.on_host or storage.real is not None or storage.node is None:
            return False
        nodes = ancestry([storage.node]) if tensor.numel() > 1 else []
        return any(isinstance(each, Input) and each.role is Role.DATA for each in nodes)

    def _by_rule(
        self, rule: Rule, operation: OpOverload, arguments: Arguments, keywords: Keywords
    ) -> Any:
        results = self._infer(operation, arguments, keywords)
        listed = [results] if isinstance(results, Geometry) else list(results)
        targets = list(written(operation, arguments, keywords))
        if targets and [each.shape for each in listed] != [each.shape for each in targets]:
            raise InputError("a tensor's shape cannot be changed in place")
        call = Call(
            self._builder, listed, self._bounds, self._seed, self._saved, self._updater(arguments)
        )
        made: Any = [None] * len(listed)
        if any(each and each.size for each in listed):
            options = {key: each for key, each in keywords.items() if key not in _PLACEMENT}
            given = with_defaults(operation, arguments), options
            terms, options = map_operands(Tensor, self._reader(rule), given)
            made = rule(call, *terms, **options)
        made = [made] if isinstance(made, Term) else made
        terms = [self._fitted(*pair) for pair in zip(made, listed, strict=True)]
        if targets:
            for target, term in zip(targets, terms, strict=True):
                if term:
                    self._memory.write(target, term)
            return _returned(operation, targets)
        tensors = [
            _fresh(geometry, term) if geometry and (term or not geometry.size) else None
            for term, geometry in zip(terms, listed, strict=True)
        ]
        return tensors[0] if isinstance(results, Geometry) else type(results)(tensors)

    def _reader(self, rule: Rule) -> Callable[[Tensor], Term | None]:
        def read(tensor: Tensor) -> Term | None:
            self._replay.note_read(self._memory.storage(tensor))
            term = self._memory.read(tensor)
            if term is None and rule not in TAKING_EMPTY:
                raise InputError("it does not take an empty tensor")
            return term

        return read

    def _updater(self, arguments: Arguments) -> Callable[[int, Term], None]:
        def update(place: int, values: Term) -> None:
            term = self._fitted(values, Geometry.of(arguments[place]))
            assert term
            self._memory.write(arguments[place], term)

        return update

    def _fitted(self, term: Term | None, geometry: Geometry | None) -> Term | None:
        """A rule's result, in the shape and the type that PyTorch gives it."""
        if term is None or geometry is None or not geometry.size:
            return None
        geometry = geometry.in_reals()
        dtype = graph_type(geometry.dtype)
        if dtype.is_half and term.dtype is DType.F32:
            term = term.of(self._builder.narrowed(term.node, dtype))
        term = term.to(dtype)
        if dtype is DType.INT and isinstance(term.node, Map | Reduce):
            limits = torch.iinfo(geometry.dtype)
            if self._bounds.is_simple(term.node):
                low, high = max(limits.min, 1 - MAX_INT), min(limits.max, MAX_INT - 1)
                self._bounds.require(term, "integer", low, high)
        if term.size == geometry.size:
            return term.reshape(*geometry.shape)
        return term.broadcast(geometry.shape)


def _rule(name: str, arguments: Arguments, keywords: Keywords) -> Rule | None:
    kinds = [isinstance(each, Tensor) and each.is_complex() for each in arguments]
    if name == "polar" or (kinds and all(kinds) and name in COMPLEX_RULES):
        return COMPLEX_RULES[name]
    types = [each.dtype for each in operands(Tensor, arguments)] + operands(torch.dtype, keywords)
    if any(each.is_complex for each in types) or operands(complex, arguments):
        raise InputError("complex tensors can only be viewed, and multiplied by each other")
    return RULES.get(name)


def _fresh(geometry: Geometry, term: Term | None = None, on_host: bool = False) -> Traced:
    storage = Storage(geometry.dense(), term.node if term else None, on_host=on_host)
    return Traced(storage, storage.base)


def _returned(operation: OpOverload, targets: list[Tensor]) -> Any:
    count = len(operation._schema.returns)
    return targets[0] if count == 1 else tuple(targets[:count]) or None


def _is_composite(operation: OpOverload) -> bool:
    """Whether eager PyTorch itself makes it of others. Its Python kernels are for compilers."""
    has_kernel = functools.partial(torch._C._dispatch_has_kernel_for_dispatch_key, operation._name)
    return has_kernel(_COMPOSITE) and not (name_of(operation) in RULES and has_kernel("CPU"))


def _is_accumulating(operation: OpOverload) -> bool:
    node = torch._C._current_autograd_node()
    return operation is aten.add_.Tensor and type(node).__name__ == "AccumulateGrad"


def _reads_values(operation: OpOverload, arguments: Arguments) -> bool:
    if name_of(operation) == "index":
        return any(
            each.dtype in (torch.bool, torch.uint8) for each in operands(Tensor, arguments[1])
        )
    return not _READING_TAGS.isdisjoint(operation.tags)


def _decomposition(operation: OpOverload) -> Callable[..., Any] | None:
    """PyTorch's own. Those lead to its primitives, each of which has an aten form."""
    found: Callable[..., Any] | None = decomposition_table.get(operation)
    return getattr(operation, "impl_aten", None) if operation.namespace == "prims" else found
