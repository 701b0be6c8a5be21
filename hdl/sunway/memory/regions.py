"""Which memory an address lies in."""

from amaranth import Value

from waferlab.firmware.sunway.arch import Arch
from waferlab.firmware.sunway.memory_map import CODE_BASE, LDM_BASE, MAIN_BASE


def _in_aligned(address: Value, base: int, size: int) -> Value:
    return address[size.bit_length() - 1 :] == base // size


def in_ldm(arch: Arch, address: Value) -> Value:
    return _in_aligned(address, LDM_BASE, arch.ldm_bytes)


def in_code(arch: Arch, address: Value) -> Value:
    return _in_aligned(address, CODE_BASE, arch.code_bytes)


def in_main(arch: Arch, address: Value, *, first: int = MAIN_BASE) -> Value:
    return _in_aligned(address, 0, arch.memory_bytes) & ~_in_aligned(address, 0, first)
