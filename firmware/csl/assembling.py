"""Puts the compiled PEs and the layout's colors together as one Program."""

from collections.abc import Iterator, Sequence

import numpy as np

from waferlab.firmware.csl.colors import ColorConfig
from waferlab.firmware.csl.pe_program import PeProgram
from waferlab.firmware.csl.placement import UNSET, Placement
from waferlab.firmware.csl.sharing import Outcome
from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import Mask, describe
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.program import NO_IMAGE, Program


def assembled(
    arch: Arch, placement: Placement, outcomes: list[Outcome], index: np.ndarray
) -> Program:
    """`index` is each PE's tile."""
    height, width = placement.shape
    program, configs = Program(width, height, arch), list(placement.configs)
    # Each tile's outcome, and its place among the members. The last entry serves for UNSET.
    owners, rows = np.full((2, index.max() + 2), NO_IMAGE)
    for at, outcome in enumerate(outcomes):
        owners[outcome.members], rows[outcome.members] = at, range(len(outcome.members))
    owners, rows = owners[index], rows[index]
    pes = [each.program for each in outcomes if each.program]
    program.place_each([each.image for each in pes], owners)
    for at, pe in enumerate(pes):
        _give_their_own(program, pe, owners == at, rows)
    for number, chosen in placement.colors.items():
        for config, mask in _masks(configs, chosen, chosen != UNSET):
            config.apply(program, number, mask)
    for at, pe in enumerate(pes):
        _configure(program, placement, configs, pe, owners == at, rows)
    return program


def _masks(
    configs: Sequence[ColorConfig], chosen: np.ndarray, where: Mask
) -> Iterator[tuple[ColorConfig, Mask]]:
    """Each config that those PEs have chosen, with the PEs that have."""
    numbers: dict[ColorConfig, int] = {}
    used, which = np.unique(chosen[where], return_inverse=True)
    distinct = np.full(where.shape, UNSET, np.int32)
    distinct[where] = np.take([numbers.setdefault(configs[at], len(numbers)) for at in used], which)
    return ((config, distinct == number) for config, number in numbers.items())


def _give_their_own(program: Program, pe: PeProgram, where: Mask, rows: np.ndarray) -> None:
    while pe.patches:  # they may be large, so each is let go once it is copied
        address, data = pe.patches.pop()
        program.patch(address, data[rows[where]], where)
    for address, words in pe.registers.items():
        program.set_register(address, words[rows[where]], where)


def _configure(
    program: Program,
    placement: Placement,
    configs: list[ColorConfig],
    pe: PeProgram,
    where: Mask,
    rows: np.ndarray,
) -> None:
    for number, (own, origin) in pe.colors.items():
        if (
            number in placement.colors
            and (both := where & (placement.colors[number] != UNSET)).any()
        ):
            raise InputError(
                f"{origin}: error: the layout configures color {number} too, on {describe(both)}"
            )
        for config, mask in _masks(own, rows, where):
            config.apply(program, number, mask)
    for slot, number in enumerate(pe.filters):
        if number in pe.colors:
            found = _masks(pe.colors[number][0], rows, where)
        else:
            found = _masks(configs, placement.colors[number], where)
        for config, mask in found:
            config.apply_filter(program, slot, number, mask)
    for number in pe.streams_in:
        program.stream_in(number, where)
    for number in pe.streams_out:
        program.stream_out(number, where)
