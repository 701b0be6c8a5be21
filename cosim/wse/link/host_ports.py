"""Reading and writing through the PEs' host ports, which answer on a busy or a halted PE too.

Commands travel along the rows, unless the mesh is asleep and the back end has a register backdoor.
"""

import numpy as np

from waferlab.cosim.wse.backend import Bytes, RegisterBackdoor, TimeSliced, Until
from waferlab.cosim.wse.link.link import LARGE_MESH, SETTLE_CYCLES, HostLink
from waferlab.cosim.wse.link.packets import (
    Halfwords,
    boot_packets,
    read_packet,
    read_packets,
    register_packets,
    write_packets,
)
from waferlab.firmware.grid import Mask, row_runs
from waferlab.firmware.wse.registers import PE_X, RANDOM, Register

PIECE_HALFWORDS = 1 << 18  # between two reports of progress, through the register backdoor


async def load_registers(link: HostLink) -> None:
    """Start to give every PE, just out of reset and held, the program's settings."""
    program, backdoor, alike, later = link.program, link.register_backdoor, {}, []
    for address, values in program.registers():
        changed = values != program.at_reset(address)
        # What a tile makes of a seed depends on where it is.
        if backdoor and link.quiescent and address not in (RANDOM.at(0), RANDOM.at(1)):
            alike[address] = np.where(changed, values.astype(np.int32), -1)
        else:
            later.append(register_packets(changed, address, values))
    if backdoor and alike:
        await backdoor.boot(*boot_packets(alike))
    for packets in later:
        await link.command(packets)


async def write_bytes(link: HostLink, mask: Mask, address: int, data: Bytes) -> None:
    """Start to write data[PE in reading order, :], or flat `data` to all. See `flush`."""
    address, data = await widened(link, mask, address, data)
    y, x = np.nonzero(mask)
    spans = row_runs(mask) if data.ndim == 1 else (y, x, x)
    await link.command(write_packets(spans, address, data))


async def widened(link: HostLink, mask: Mask, address: int, data: Bytes) -> tuple[int, Bytes]:
    """The same write, as one of whole halfwords, since a host port writes no less."""
    if address % 2:
        address -= 1
        data = _with_byte(data, 0, await read_bytes(link, mask, address, 1))
    if (length := data.shape[-1]) % 2:
        data = _with_byte(data, length, await read_bytes(link, mask, address + length, 1))
    return address, data


def _with_byte(data: Bytes, position: int, kept: Bytes) -> Bytes:
    for_each_pe = np.broadcast_to(data, (len(kept), data.shape[-1]))
    return np.insert(for_each_pe, position, kept[:, 0], axis=1)


async def flush(link: HostLink, mask: Mask, *, expects_sleep: bool = True) -> None:
    """Return once the commands sent to those PEs have taken effect."""
    # Sleep proves it for nothing. Failing that, a read does, since commands keep their order.
    if not (expects_sleep and await link.settle(2 * int(link.in_flight.max()))):
        await read_halfwords(link, mask, PE_X.address, 1)
    link.in_flight[:] = 0


async def read_register(
    link: HostLink, mask: Mask, register: Register, index: int | None = None
) -> Halfwords:
    """A register array, or one entry of it, as [y, x, entry]. It is zero outside `mask`."""
    count = register.count(link.program.arch) if index is None else 1
    values = np.zeros((*mask.shape, count), "<u2")
    values[mask] = await read_halfwords(link, mask, register.at(index or 0), count)
    return values


async def read_bytes(link: HostLink, mask: Mask, address: int, length: int) -> Bytes:
    """Read memory at any alignment, as [PE in reading order, length]."""
    skip = address % 2
    halfwords = await read_halfwords(link, mask, address - skip, (skip + length + 1) // 2)
    return halfwords.view(np.uint8)[:, skip : skip + length]


async def read_halfwords(link: HostLink, mask: Mask, address: int, count: int) -> Halfwords:
    """Read memory or registers, as [PE in reading order, count]."""
    if not mask.any():
        return np.zeros((0, count), "<u2")
    async with link.zero_time():
        if link.register_backdoor and link.quiescent:
            return await _read_by_backdoor(link, link.register_backdoor, mask, address, count)
        await link.command(read_packets(mask, address, count))
        return await link.answers(mask, count)


async def _read_by_backdoor(
    link: HostLink, backdoor: RegisterBackdoor, mask: Mask, address: int, count: int
) -> Halfwords:
    rows, packet = np.nonzero(mask)[0], read_packet(address, count)
    values, done = np.zeros((len(rows), count), "<u2"), 0
    pieces = -(-len(rows) * (len(packet) + count) // PIECE_HALFWORDS)
    # A piece takes rows from all over the mesh, so that every rank has a part in it.
    piece_of_row = np.arange(len(mask)) % pieces
    piece_of_pe = piece_of_row[rows]
    for piece in np.unique(piece_of_pe):
        answers = await backdoor.ask(mask & (piece_of_row == piece)[:, None], packet, count)
        values[piece_of_pe == piece] = answers
        done += len(answers)
        link.activity.show_share(done, len(rows))
    return values


async def wait_for_backdoor(link: HostLink) -> None:
    """Let a large mesh fall asleep, unless reading it through the fabric would be less work."""
    backend, pes = link.backend, link.program.image_index.size
    if link.register_backdoor and isinstance(backend, TimeSliced) and pes >= LARGE_MESH:
        # Each PE's answer crosses half a row, on average.
        end = backend.evaluated + pes * link.program.width // 2
        while not link.quiescent and backend.evaluated < end:
            await link.run(SETTLE_CYCLES, Until(fault=False))
