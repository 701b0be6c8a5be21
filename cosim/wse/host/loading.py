"""Giving a mesh that is just out of reset its images and its registers."""

import numpy as np

from waferlab.cosim.wse.host.copies import Copier
from waferlab.cosim.wse.link import host_ports
from waferlab.cosim.wse.link.link import HostLink
from waferlab.cosim.wse.link.transfer import Transfer
from waferlab.firmware.grid import Rect


async def load(link: HostLink, copier: Copier, back_door: bool) -> None:
    """Every task is held meanwhile."""
    program = link.program
    mesh = Rect(0, 0, program.width, program.height)
    await link.hold(True)
    if back_door:
        await link.settle()  # it opens only to a sleeping mesh
    for index, image in enumerate(program.images):
        size = len(image.data)  # a reset has zeroed the rest
        # Padding to a word saves a read by the fabric.
        data = np.frombuffer(image.data.ljust(size + -size % 4, b"\0"), np.uint8)
        await copier.put(Transfer(mesh, data, [(0, program.image_index == index)]))
    for mask, address, data in program.patched():
        await copier.put(Transfer(mesh, data, [(address, mask)]))
    await host_ports.load_registers(link)
    await host_ports.flush(link, program.select(None))
    await copier.measure()
    await link.hold(False)
