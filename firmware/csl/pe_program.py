"""Compiles the program of the PEs that share a file and its params, which may be late."""

import pickle
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.typing import NDArray

from waferlab.firmware.csl import entries, types
from waferlab.firmware.csl.codegen.backend import build_image
from waferlab.firmware.csl.colors import ColorConfig
from waferlab.firmware.csl.language.calls import compile_function
from waferlab.firmware.csl.language.frame import Module, Unit
from waferlab.firmware.csl.language.modules import keep, new_module, start_modules
from waferlab.firmware.csl.late.data import patches
from waferlab.firmware.csl.late.group import CURRENT
from waferlab.firmware.csl.late.number import for_members, is_late
from waferlab.firmware.csl.pe_setup import Export
from waferlab.firmware.csl.placement import Tile
from waferlab.firmware.csl.session import Session
from waferlab.firmware.csl.source import CslError, Span, located
from waferlab.firmware.csl.values import Reference, Storage, Value, Variable, zero
from waferlab.firmware.errors import InputError
from waferlab.firmware.image import Image
from waferlab.firmware.wse.labels import ARGUMENTS, EXPORT, START, TASK
from waferlab.firmware.wse.registers import FLOAT_MODE, TASKS, TEARDOWN_TASK


@dataclass(frozen=True)
class PeProgram:
    """Of a group of tiles, or of one. All of it can be sent from one process to another."""

    image: Image
    filters: list[int]
    streams_in: set[int]
    streams_out: set[int]
    parameter_names: dict[str, list[str]]  # of each exported function
    # These have a config, a row or a word for each tile. A color also says where it is configured.
    colors: dict[int, tuple[list[ColorConfig], str]] = field(default_factory=dict)
    patches: list[tuple[int, NDArray[np.uint8]]] = field(default_factory=list)
    registers: dict[int, NDArray[np.uint16]] = field(default_factory=dict)


def compile_pe(session: Session, tile: Tile, span: Span) -> PeProgram:
    unit = Unit(session, compile_function)
    setup = unit.setup
    setup.filters += tile.filtered
    try:
        root = new_module(unit, tile.file, tile.params, "", (("placed at", span),))
        directives = _Entries(unit, root).compile(span)
        for place, finish in unit.unfinished:
            try:
                finish()
            except InputError as error:
                raise located(error, place, root.imports) from None
        image, labels = build_image(unit.listing, [*directives, *_configuration(unit)], unit.arch)
    except InputError as error:
        raise located(error, span) from None
    parameter_names = {
        name: [each.name for each in variable.value.data.declaration.signature.parameters]
        for name, (variable, _) in setup.exports.items()
        if isinstance(variable.type, types.Signature)
    }
    program = PeProgram(image, setup.filters, setup.streams_in, setup.streams_out, parameter_names)
    if group := CURRENT.get():
        program = pickle.loads(pickle.dumps(program))  # which pins any late number in it
        program.patches.extend(patches(unit.listing.holes, image, labels, group.members))
        for address, word in setup.registers.items():
            if is_late(word):
                program.registers[address] = word.values().astype(np.uint16)
    for color, (config, place) in setup.colors.items():
        program.colors[color] = for_members(config), str(place)
    return program


class _Entries:
    """Compiles all that can run, from where the hardware starts it."""

    def __init__(self, unit: Unit, root: Module) -> None:
        self._unit, self._entry = unit, partial(entries.entry, unit, root)
        self._directives: dict[tuple[str, int], str] = {}
        self._exported: set[str] = set()
        counts = (
            len(getattr(each, "parameters", ())) for each in unit.session.exported_names.values()
        )
        words = types.array((max(counts, default=0),), types.U32)
        self._arguments = Variable(ARGUMENTS, words, Storage.GLOBAL, zero(words), is_global=True)

    def compile(self, span: Span) -> list[str]:
        """Returns the directives that bind the tasks."""
        unit, setup = self._unit, self._unit.setup
        while unit.unstarted:  # a function may import a module, which may bind more
            for export in start_modules(unit):
                keep(unit, *export)
            self._tasks()
            for name, export in list(setup.exports.items()):
                if name not in self._exported:
                    self._export(name, export)
        if unit.registers.fifos or setup.startup:
            unit.listing.also_named(self._entry(span, entries.run_start), START)
        return [f"{name} {key}, {symbol[1:]}" for (name, key), symbol in self._directives.items()]

    def _tasks(self) -> None:
        setup = self._unit.setup
        bindings = [
            *(
                ((".data_task" if b.takes_data else ".task", key), b)
                for key, b in setup.tasks.items()
            ),
            *(((".control_task", key), b) for key, b in setup.control_tasks.items()),
        ]
        for key, binding in bindings:
            if key not in self._directives:
                symbol = self._entry(binding.span, partial(entries.run_task, binding))
                module, declaration = binding.function.data
                self._name(symbol, TASK + module.prefix + declaration.name, declaration.span)
                self._directives[key] = symbol
        if handlers := [*setup.teardown_handlers.values(), *setup.flush_handlers.values()]:
            if taken := setup.tasks.get(TEARDOWN_TASK):
                cause = (
                    f"task ID {TEARDOWN_TASK} runs handlers, such as the one at {handlers[0].span}"
                )
                raise CslError(taken.span, cause)
            self._directives[".task", TEARDOWN_TASK] = self._entry(
                handlers[0].span, entries.run_handlers
            )

    def _name(self, entry: str, name: str, declared: Span) -> None:
        self._unit.listing.also_named(entry, name)
        self._unit.listing.starts[entry[1:]] = declared

    def _export(self, name: str, export: Export) -> None:
        unit, (variable, span) = self._unit, export
        self._exported.add(name)
        if isinstance(variable.type, types.Signature):
            if variable.type.parameters:
                keep(unit, self._arguments, span)
            launch = partial(entries.run_launch, variable.value, self._arguments, span)
            self._name(
                self._entry(span, launch), EXPORT + name, variable.value.data.declaration.span
            )
            return
        if not isinstance(variable.type, types.Pointer):
            address = Value(types.pointer(variable.type), Reference(variable))
            variable = Variable("", address.type, Storage.CONSTANT, address)
        unit.listing.also_named(keep(unit, variable, span), EXPORT + name, variable.type.size)


def _configuration(unit: Unit) -> list[str]:
    """The directives that block tasks and set registers."""
    arch, setup = unit.arch, unit.setup
    # Were a channel with no task left open, the scheduler would take its control wavelets.
    channels = range(arch.program_colors if arch.generation == 2 else len(arch.input_queues))
    blocked = {each: each not in setup.tasks for each in channels} | setup.blocked
    chooses_bf16 = unit.session.options.bf16 and FLOAT_MODE.count(arch)
    registers = {FLOAT_MODE.address: 1} if chooses_bf16 else {}
    registers |= setup.registers
    return [
        *(f".blocked {key}" for key, is_blocked in blocked.items() if is_blocked and key < TASKS),
        ".section .config",
        *(f".half {at}, {word}" for at, word in registers.items() if not is_late(word)),
    ]
