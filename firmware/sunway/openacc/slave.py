"""Writes the function that the CPEs run for a region."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import partial

from waferlab.firmware.sunway.openacc import arguments, types
from waferlab.firmware.sunway.openacc.declarations import write_local_types
from waferlab.firmware.sunway.openacc.kernels import Kernel
from waferlab.firmware.sunway.openacc.nests import Nest
from waferlab.firmware.sunway.openacc.regions import Governed, with_directive
from waferlab.firmware.sunway.openacc.tiling import tiled
from waferlab.firmware.sunway.openacc.tree import Node
from waferlab.firmware.sunway.openacc.writer import Writer

Wrapper = Callable[[], AbstractContextManager[None]]  # writes what goes round a statement
_IDENTITIES = {"+": "0", "-": "0", "^": "0", "*": "1"}  # the others may count a value twice


def write_kernel(out: Writer, kernel: Kernel) -> None:
    region = kernel.region
    out.at = region.directive.begin
    line = out.source.line(out.at)
    out.add("", f"/* The region at line {line}, in {region.function.name}(). */")
    out.add(f"void {kernel.name}(void *swacc_address)")
    with out.block():
        write_local_types(out, region.statement)
        out.at = region.directive.begin
        arguments.write_struct(out, kernel)
        out.add(
            "struct swacc_arguments *swacc_args = swacc_enter(swacc_address, sizeof *swacc_args);",
            "const long swacc_cpes = swacc_args->swacc_cpes;",
        )
        with out.block("if (_MYID < swacc_cpes) {"):
            _write_body(out, kernel)
        out.add("swacc_release(swacc_args);")


def _write_body(out: Writer, kernel: Kernel) -> None:
    region = kernel.region
    out.add(*map(arguments.declaration, kernel.captures))
    out.add(*map(arguments.macro, kernel.macros))
    wrappers = _atomics(out, region.governed)
    wrappers |= {node: partial(_once, out) for node in kernel.once}
    for nest in kernel.nests:
        wrappers[nest.statement] = partial(_shared, out, kernel, nest)
        wrappers |= {each.statement: partial(_inner, out, kernel, each) for each in nest.inner}
    with out.balanced(region.statement.begin, region.statement.statement_end):
        _write_statement(out, region.statement, wrappers)
    out.at = region.directive.begin
    out.add(*(f"#undef {each.name}" for each in kernel.macros))
    if kernel.results:
        with out.block("if (_MYID == 0) {"):
            for each in kernel.results:
                cast = "(void *)" if each.shape.kind is types.Kind.POINTER else ""
                out.add(
                    f"((struct swacc_arguments *)swacc_address)->{each.name} = {cast}{each.name};"
                )


def write_routine(out: Writer, function: Node, governed: Governed) -> None:
    out.add("")
    with out.balanced(function.begin, function.end):
        _write_statement(out, function, _atomics(out, governed))


def _write_statement(out: Writer, statement: Node, wrappers: Mapping[Node, Wrapper]) -> None:
    source, margin = out.source, out.margin
    if wrapper := wrappers.get(statement):
        if statement.from_macro and statement.parent.begin == statement.begin:
            raise statement.error("a macro hides this statement; write it out")
        out.at = statement.begin
        with out.block(), wrapper():
            _write_statement(
                out, statement, {k: v for k, v in wrappers.items() if k is not statement}
            )
        return
    shift, at = margin - source.margin(statement.begin), statement.begin
    for node in statement:
        if node in wrappers and node.begin >= at:
            out.copy(at, node.begin, shift)
            out.margin = max(0, source.margin(node.begin) + shift)
            _write_statement(out, node, wrappers)
            at = node.statement_end
    out.copy(at, statement.statement_end, shift)
    out.margin = margin


def _atomics(out: Writer, governed: Governed) -> dict[Node, Wrapper]:
    return {node: partial(_atomic, out) for node in with_directive(governed, "atomic")}


@contextmanager
def _atomic(out: Writer) -> Iterator[None]:
    out.add("swacc_lock();")
    yield
    out.add("swacc_unlock();")


@contextmanager
def _once(out: Writer) -> Iterator[None]:
    out.add("swacc_barrier(swacc_cpes);")
    with out.block("if (_MYID == 0) {"):
        yield
    out.add("swacc_barrier(swacc_cpes);")


@contextmanager
def _inner(out: Writer, kernel: Kernel, nest: Nest) -> Iterator[None]:
    out.at = nest.offset
    with tiled(out, nest, kernel.macros):
        yield


@contextmanager
def _shared(out: Writer, kernel: Kernel, nest: Nest) -> Iterator[None]:
    outcome = kernel.outcomes[nest.statement]
    barrier = [] if kernel.is_one_loop else ["swacc_barrier(swacc_cpes);"]
    out.at = nest.offset
    out.add(*barrier)
    for variable, operator in outcome.reductions.items():
        if operator in _IDENTITIES:
            out.add(f"if (_MYID != 0) {variable.name} = {_IDENTITIES[operator]};")
    for each in outcome.merged:
        out.add(f"__typeof__({each.name}) swacc_before_{each.name} = {each.name};")
    with tiled(out, nest, kernel.macros):
        yield
    for variable, operator in outcome.reductions.items():
        out.add(f"SWACC_REDUCE({variable.name}, {_combined(variable.name, operator)});")
    out.add(*(f"SWACC_MERGE({each.name}, swacc_before_{each.name});" for each in outcome.merged))
    out.add(*barrier)


def _combined(name: str, operator: str) -> str:
    if operator in ("max", "min"):
        return f"swacc_other {'>' if operator == 'max' else '<'} {name} ? swacc_other : {name}"
    return f"{name} {operator.replace('-', '+')} swacc_other"
