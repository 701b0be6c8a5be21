"""Emitting the tile's own instructions, and reaching its registers."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import product
from typing import NamedTuple

from waferlab.firmware.csl import types
from waferlab.firmware.csl.codegen.ir import Template
from waferlab.firmware.csl.language.constants import typed
from waferlab.firmware.csl.language.conversions import convert
from waferlab.firmware.csl.language.frame import Frame
from waferlab.firmware.csl.language.memory import computed
from waferlab.firmware.csl.values import Value


class Choice(NamedTuple):
    """An immediate operand, a u16 that need not be known.

    `candidates` is asked once the whole program has been seen. If the value may be none of them,
    it is `checked`, and then that halts the PE.
    """

    value: Value
    candidates: Callable[[], Iterable[int]]
    checked: bool = True


def instruction(
    frame: Frame, template: str | Template, *operands: Value, touches_memory: bool = True
) -> None:
    """Its operands, which are pointers and integers, are in a0, a1 and so on."""
    words = (
        each if isinstance(each.type, types.Pointer) else convert(frame, each, types.U32)
        for each in operands
    )
    arguments = [typed(frame.unit, each) for each in words]
    frame.code.tile(template, *arguments, touches_memory=touches_memory)


def with_immediates(
    frame: Frame, choices: Mapping[str, Choice], template: Callable[[dict[str, int]], Sequence[str]]
) -> None:
    """Instructions that take no register. What is not known picks among copies of them."""
    known = {name: each.value.data for name, each in choices.items() if each.value.known}
    unknown = {name: each for name, each in choices.items() if not each.value.known}
    if not unknown:
        frame.code.tile(lambda: template(dict(known)), touches_memory=False)
        return
    if frame.code.discarded:
        return
    listing, span = frame.unit.listing, frame.code.span
    symbol, width = listing.symbol(), f"i{16 * len(unknown)}"

    def define() -> None:
        parameters = ", ".join(f"i16 %{name}" for name in unknown)
        code = listing.function(f"internal void {symbol}({parameters})", span)
        key = "0"
        for name in reversed(unknown):
            part = f"%{name}" if width == "i16" else code.value(f"zext i16 %{name} to {width}")
            key = (
                part
                if key == "0"
                else code.value(f"or {width} {code.value(f'shl {width} {key}, 16')}, {part}")
            )
        cases = list(product(*(sorted(set(each.candidates())) for each in unknown.values())))
        blocks = {
            sum(n << 16 * at for at, n in enumerate(case)): code.new_block() for case in cases
        }
        code.switch(width, key, blocks, default := code.new_block())
        for case, code.block in zip(cases, blocks.values(), strict=True):
            if lines := template(known | dict(zip(unknown, case, strict=True))):
                code.tile(lines.__iter__, touches_memory=False)
            code.end("ret void")
        if any(each.checked for each in unknown.values()):
            code.block = default
            code.halt()

    frame.unit.unfinished.append((span, define))
    arguments = ", ".join(f"i16 {each.value.data}" for each in unknown.values())
    frame.code.emit(f"call void {symbol}({arguments})")


def _register(frame: Frame, address: Value) -> str:
    number = typed(frame.unit, convert(frame, address, types.U32))
    return str(frame.code.value(f"inttoptr {number} to ptr"))


def read_register(frame: Frame, address: Value) -> Value:
    return computed(
        frame, types.U16, f"load volatile i16, ptr {_register(frame, address)}, align 2"
    )


def write_register(frame: Frame, address: Value, value: Value) -> None:
    pointer = _register(frame, address)
    frame.code.emit(f"store volatile {typed(frame.unit, value)}, ptr {pointer}, align 2")
