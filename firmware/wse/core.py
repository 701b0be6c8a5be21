"""The scalar core, as a tile has it."""

from functools import cache

from waferlab.firmware.riscv.config import CoreConfig
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.instructions import extension

ADDRESS_BITS = 16


@cache
def core_config(arch: Arch) -> CoreConfig:
    return CoreConfig(
        address_bits=ADDRESS_BITS,
        stack_top=arch.sram_bytes,
        multiply=arch.multiply,
        divide=arch.divide,
        fpu=arch.scalar_fpu,
        half=arch.f16,
        shared_fma=arch.scalar_fpu,  # with the tensor engine
        extension=extension(arch),
        extension_waits=False,  # a tensor instruction retires at once, and then stalls the core
        wipes=True,
    )
