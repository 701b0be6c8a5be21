"""What is compiled and linked for one core: the user's kernel, inside text that we generate.

The generated text gives the headers in `include/` the chip's constants, instructions and commands
from their Python tables, so that none is typed twice.
"""

import enum
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from waferlab.firmware.layout import Layout
from waferlab.firmware.riscv.isa import OPCODE_MASK, Instruction
from waferlab.firmware.tensix import commands, cores, memory_map
from waferlab.firmware.tensix.arch import Arch
from waferlab.firmware.tensix.cores import BUFFERS, COMPUTE_CORES, RAM_BASE, Core
from waferlab.firmware.tensix.faults import Fault
from waferlab.firmware.tensix.flits import MAX_TRANSFER, SIZE, TARGET
from waferlab.firmware.tensix.floorplan import FIRST_VIRTUAL, Floorplan
from waferlab.firmware.tensix.formats import DataFormat
from waferlab.firmware.tensix.memory_map import BufferEntry, Facts, Ram
from waferlab.firmware.tensix.print_log import Record
from waferlab.firmware.tensix.program import KernelSpec

INCLUDE = Path(__file__).resolve().with_name("include")
GENERATED, DEFINES = "<waferlab>", "<defines>"  # as the compiler's messages name those parts
# Metalium's headers bring these in, and kernels count on that.
STANDARD_HEADERS = (
    *("algorithm", "array", "bit", "climits", "cstddef", "cstdint", "cstring", "limits"),
    *("optional", "string_view", "sys/types.h", "tuple", "type_traits", "utility"),
)

_NO_FORMAT = 0xFF
_ENUMS: tuple[type[enum.IntEnum | enum.IntFlag], ...] = (
    *(Core, Fault, Record, cores.Pending, commands.Op, commands.Format, commands.Src),
    *(commands.Shape, commands.Function, commands.Immediate),
)
_LAYOUTS = {
    **{name: getattr(commands, name) for name in ("PLAIN", "UNPACK", "PACK", "MATH", "DEFINE")},
    "RUN": commands.RUN,
    "TARGET": TARGET,
    "SIZE": SIZE,
    "HANDLE": cores.HANDLE,
}


@dataclass(frozen=True)
class Setting:
    """What a kernel's code knows of the rest of its program."""

    formats: tuple[DataFormat | None, ...]  # of each circular buffer
    certain_buffers: frozenset[int]  # those that all of its workers have
    uneven_buffers: frozenset[int]  # whose pages a compute core cannot step through
    open_buffers: frozenset[int]  # smaller than a tile, with unused L1 behind them
    semaphores: frozenset[int]  # those that any worker has


def file_name(kernel: KernelSpec) -> str:
    """As the compiler's messages and the executable's lines give it."""
    source = kernel.source
    return str(source.path.absolute() if source.text is None else source.path)


def is_users(file: str) -> bool:
    """Whether a file that the compiler names is neither ours nor a standard header."""
    return not (file.startswith(("<", f"{INCLUDE}/")) or "/ziglang/lib/" in file)


def translation_unit(floorplan: Floorplan, kernel: KernelSpec, core: Core, setting: Setting) -> str:
    name, text = file_name(kernel), kernel.source.text
    lines = [
        f'#line 1 "{GENERATED}"',
        *(f"#define {macro}" for macro in _macros(kernel, core)),
        '#include "waferlab/basics.h"',
        "namespace waferlab {",
        _tables(),
        *_chip(floorplan),
        *_kernel(kernel, core, setting),
        "}",
        f'#line 1 "{DEFINES}"',
        *(f"#define {key} " + value.replace("\n", "\\\n") for key, value in _defines(kernel)),
        f'#line 1 "{GENERATED}"',
        '#include "waferlab/prelude.h"',
        f'#include "{name}"'
        if text is None
        else f"#line 1 {json.dumps(name, ensure_ascii=False)}\n" + text.removeprefix("\ufeff"),
        f'\n#line 1 "{GENERATED}"',
        '#include "waferlab/start.h"\n',
    ]
    return "\n".join(lines)


def linker_script(arch: Arch) -> str:
    ram = Ram.of(arch)
    facts = (f"{name} = {ram.facts + 4 * index:#x};" for index, name in enumerate(Facts._fields))
    return f"""
        ENTRY(_start)
        MEMORY {{
            code (rx) : ORIGIN = 0, LENGTH = {arch.code_bytes}
            data (rw) : ORIGIN = {ram.data.start:#x}, LENGTH = {len(ram.data)}
        }}
        {" ".join(facts)}
        waferlab_stack_top = {ram.facts:#x};
        cb_interface = {ram.buffers:#x};
        SECTIONS {{
            .text : {{ KEEP(*(.start)) *(.text .text.*) }} > code
            .rodata : {{
                waferlab_constants = .; *(.rodata .rodata.* .srodata .srodata.*)
                waferlab_constants_end = .; . = ALIGN(4);
                waferlab_constructors = .; KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*)))
                KEEP(*(.init_array)) waferlab_constructors_end = .;
            }} > data
            .data : {{ *(.data .data.* .sdata .sdata.* .got) }} > data
            .bss : {{ *(.bss .bss.* .sbss .sbss.*) }} > data
            /DISCARD/ : {{ *(.eh_frame .comment .note.*) }}
        }}
    """


def _defines(kernel: KernelSpec) -> list[tuple[str, str]]:
    return [(key, str(value).replace("\r\n", "\n")) for key, value in kernel.defines.items()]


def _macros(kernel: KernelSpec, core: Core) -> Iterator[str]:
    yield from ("KERNEL_BUILD 1", "ARCH_WORMHOLE 1")
    if core in COMPUTE_CORES:
        yield f"COMPILE_FOR_TRISC {COMPUTE_CORES.index(core)}"
        yield from (f"TRISC_{core.name} 1", f"UCK_CHLKC_{core.name} 1")
    else:
        yield f"COMPILE_FOR_{'BRISC' if core is Core.WRITER else 'NCRISC'} 1"
        yield f"NOC_INDEX {kernel.chosen_noc}"


@cache
def _tables() -> str:
    lines = [_enumeration(each) for each in _ENUMS]
    lines += [_fields(name, layout) for name, layout in _LAYOUTS.items()]
    lines += ["namespace instruction {", *map(_function, cores.INSTRUCTIONS), "}"]
    lines.append(f"struct BufferEntry {{ uint32_t {', '.join(BufferEntry._fields)}; }};")
    lines += _constants(
        buffer_count=BUFFERS,
        word_bytes=cores.WORD_BYTES,
        ram_base=RAM_BASE,
        pending_bits=cores.PENDING_BITS,
        max_transfer=MAX_TRANSFER,
        first_virtual=FIRST_VIRTUAL,
        dst_slots=commands.DST_SLOTS,
        scratch_tile=commands.SCRATCH,
        vector_registers=commands.VECTOR_REGISTERS,
        vector_program=commands.VECTOR_PROGRAM,
        zeros_base=memory_map.ZEROS.start,
        zeros_bytes=len(memory_map.ZEROS),
        mailbox_base=memory_map.MAILBOX.start,
        semaphore_base=memory_map.SEMAPHORE_BASE,
        semaphore_count=memory_map.SEMAPHORES,
        no_semaphore_base=memory_map.NO_SEMAPHORE_BASE,
    )
    return "\n".join(lines)


def _chip(floorplan: Floorplan) -> Iterator[str]:
    arch = floorplan.arch
    banks = [floorplan.bank(number) for number in range(arch.banks)]
    yield from _constants(
        l1_bytes=arch.l1_bytes,
        mesh_width=floorplan.width,
        mesh_height=floorplan.height,
        dram_banks=arch.banks,
        print_records=Ram.of(arch).print_records,
    )
    yield _array("dram_bank_target", [TARGET.pack(x=x, y=y) for (x, y), _ in banks])
    yield _array("dram_bank_offset", [offset for _, offset in banks])


def _kernel(kernel: KernelSpec, core: Core, setting: Setting) -> Iterator[str]:
    compute, formats = kernel.compute, setting.formats
    yield f"inline constexpr Core core = Core::{_camel(core.name)};"
    yield from _constants(
        argument_base=memory_map.argument_address(core),
        common_argument_base=memory_map.common_argument_address(core),
        pointer_unit=memory_map.pointer_unit(core),
        certain_buffers=_mask(setting.certain_buffers),
        uneven_buffers=_mask(setting.uneven_buffers) if core in COMPUTE_CORES else 0,
        open_buffers=_mask(setting.open_buffers),
        known_semaphores=_mask(setting.semaphores),
    )
    yield _array("buffer_formats", [_NO_FORMAT if each is None else each for each in formats])
    yield _array("buffer_tile_bytes", [0 if each is None else each.tile_bytes for each in formats])
    yield _array("compile_args", [word(each) for each in kernel.compile_args])
    named = (f"{{{json.dumps(name)}, {word(value)}u}}" for name, value in kernel.named_args.items())
    count = len(kernel.named_args)
    yield f"inline constexpr std::array<Named, {count}> named_args{{{{{', '.join(named)}}}}};"
    yield "namespace config {"
    yield from _constants(phases=compute.phases, exact_buffers=_mask(compute.exact_buffers))
    for name in ("fp32_dst", "whole_dst", "approximate"):
        yield f"inline constexpr bool {name} = {str(bool(getattr(compute, name))).lower()};"
    yield "}"


def word(value: int) -> int:
    """An argument as a core holds it."""
    return int(value) & 0xFFFF_FFFF


def _mask(bits: frozenset[int]) -> int:
    return sum(1 << int(bit) for bit in bits)


def _constants(**values: int) -> list[str]:
    return [f"inline constexpr uint32_t {name} = {int(value)}u;" for name, value in values.items()]


def _array(name: str, values: list[int]) -> str:
    items = ", ".join(f"{int(each)}u" for each in values)
    return f"inline constexpr std::array<uint32_t, {len(values)}> {name}{{{items}}};"


def _camel(name: str) -> str:
    """Names in capitals belong to the users' macros."""
    return name.title().replace("_", "")


def _enumeration(kind: type[enum.IntEnum | enum.IntFlag]) -> str:
    members: Mapping[str, int] = kind.__members__
    items = ", ".join(f"{_camel(name)} = {int(value)}" for name, value in members.items())
    return f"enum class {kind.__name__} : uint32_t {{ {items} }};"


def _fields(name: str, layout: Layout) -> str:
    items = (f"{key}{{{layout.offsets[key]}, {width}}}" for key, width in layout.widths.items())
    return f"namespace {name.lower()}_field {{ inline constexpr Field {', '.join(items)}; }}"


def _function(instruction: Instruction) -> str:
    """`nomerge` keeps each use on its own source line. clang heeds it only on a block."""
    names = [operand.name for operand in instruction.operands]
    sources = [name for name in names if name != "rd"]
    registers = (f"%z[{name}]" if name in names else "x0" for name in ("rd", "rs1", "rs2"))
    match = instruction.match
    code = f".insn r {match & OPCODE_MASK}, {match >> 12 & 7}, {match >> 25}, " + ", ".join(
        registers
    )
    inputs = ", ".join(f'[{name}] "rJ"({name})' for name in sources)
    touches = "" if instruction.name in ("issue", "noc.remote") else '"memory"'
    result, output, before, after = (
        ("uint32_t", '[rd] "=r"(rd)', "uint32_t rd;", "return rd;")
        if "rd" in names
        else ("void", "", "", "")
    )
    parameters = ", ".join(f"uint32_t {name}" for name in sources)
    return (
        f"WAFERLAB_API {result} {instruction.name.replace('.', '_')}({parameters}) {{ {before} "
        f'[[clang::nomerge]] {{ asm volatile("{code}" : {output} : {inputs} : {touches}); }} '
        f"{after} }}"
    )
