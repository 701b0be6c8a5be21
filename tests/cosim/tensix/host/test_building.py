import re

import pytest

from tests.cosim.tensix.host.programs import ORIGIN, device, kernel, program, ring
from waferlab.cosim.tensix.backend import Memory
from waferlab.cosim.tensix.host.building import build_program
from waferlab.cosim.toolchain import clang
from waferlab.firmware.errors import InputError
from waferlab.firmware.tensix.formats import DataFormat
from waferlab.firmware.tensix.program import KernelSpec, Role, Source
from waferlab.firmware.tensix.sources import INCLUDE

RESULT = 0x2_0000
STORE = f"*reinterpret_cast<volatile uint32_t*>({RESULT}) = "


def result(launched, pe=ORIGIN):
    with device() as chip:
        chip.launch(launched)
        return int.from_bytes(chip.peek(Memory("l1", pe), RESULT, 4), "little")


def in_main(statement):
    return f'#include "api/core_local_mem.h"\nvoid kernel_main() {{\n    {statement};\n}}\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (in_main("int x = y"), "reader.cpp:3: error: use of undeclared identifier 'y'\n    3 |"),
        (in_main("llk_pop_tiles<1>(0)"), "reader.cpp:3: error: llk_pop_tiles is a low-level"),
        (in_main("llk_math_copy<A2D>(0)"), "reader.cpp:3: error: llk_math_copy is a low-level"),
        (in_main("ncrisc_noc_fast_read(0)"), "ncrisc_noc_fast_read uses the NoC's own registers"),
        (in_main(f"{STORE} (uint32_t)new int"), "nothing defines it: a kernel has no heap"),
        (in_main("noc_async_read(0, get_noc_addr(0), 4)"), "cpp:3: error: noc_async_read takes"),
        (in_main("noc_async_write(get_noc_addr(0), 0, 4)"), "cpp:3: error: noc_async_write takes"),
        (in_main("sfpi::vFloat x"), "reader.cpp:3: error: sfpi is SFPI"),
        ('\n#include "llk_io.h"', "reader.cpp:2: error: llk_io.h is a header of low-level"),
        ('#include "api/socket_api.h"', "reader.cpp:1: error: there is no header api/socket_api.h"),
        (
            in_main("get_compile_time_arg_val(0)"),
            "reader.cpp:3: error: the host gave too few compile-time arguments",
        ),
        (
            in_main('constexpr auto n = get_named_compile_time_arg_val("rows")'),
            "reader.cpp:3: error: the host gave no compile-time argument named rows",
        ),
        (
            in_main(f'{STORE} get_named_compile_time_arg_val("rows")'),
            "reader.cpp:3: error: the host gave no compile-time argument of this name",
        ),
        (
            in_main("Noc().async_read(1, 2, 3, {}, {})"),
            "reader.cpp:3: error: a Noc cannot read or write this type",
        ),
        (in_main("noc_inline_dw_write(0, 0, 3)"), "reader.cpp:3: error: an inline write of part"),
        (in_main("void later(); later()"), "reader.cpp:3: error: later() is used, and nothing"),
        (in_main("static volatile int big[9999]; big[1] = 1"), "bytes for its variables"),
        ("int f(int x) {\nif (x) return 1;\n}", "reader.cpp:3: error: non-void function does not"),
        ("void main_kernel() {}", "it defines neither `void kernel_main()` nor"),
    ],
)
def test_an_error_names_the_users_line(text, message):
    with pytest.raises(InputError, match=re.escape(message)) as caught:
        build_program(program(kernel(text)))
    assert str(caught.value).startswith("the reader kernel reader.cpp does not compile:\n")
    assert str(INCLUDE) not in str(caught.value)


def test_a_compute_kernel_cannot_use_the_noc():
    with pytest.raises(InputError, match=r"compute.cpp:2: error: .* cannot use the NoC"):
        build_program(program(kernel('\n#include "dataflow_api.h"', Role.COMPUTE)))


def test_a_missing_file_is_named(tmp_path):
    absent = KernelSpec(source=Source(tmp_path / "k.cpp"), role=Role.READER, workers=[ORIGIN])
    with pytest.raises(InputError, match=r"cannot read .*k\.cpp"):
        build_program(program(absent))


def test_a_build_lasts_as_long_as_the_files_that_it_read(tmp_path, monkeypatch):
    folder, library = tmp_path / "my kernels #1 größe", tmp_path / "library"
    folder.mkdir()
    library.mkdir()
    text = f'\ufeff#include "value.h"\nvoid kernel_main() {{\n{STORE} \\\nVALUE;\n}}'
    (folder / "k.cpp").write_text(text, encoding="utf-8", newline="\r\n")
    source = Source(folder / "k.cpp")
    spec = KernelSpec(source=source, role=Role.WRITER, workers=[ORIGIN], include_paths=[library])
    compiled, compile_file = [], clang.compile_file
    monkeypatch.setattr(clang, "compile_file", lambda *a: compiled.append(a) or compile_file(*a))
    for place, value, builds in (library, 1, 1), (library, 2, 2), (library, 1, 2), (folder, 3, 3):
        (place / "value.h").write_text(f"\ufeff#define VALUE {value}\r\n", encoding="utf-8")
        assert (result(program(spec)), len(compiled)) == (value, builds)
    (binary,) = build_program(program(spec))
    assert {line.file for line in binary.executable.lines.values()} == {str(source.path)}


def test_each_worker_is_compiled_for_its_own_formats():
    workers = [(0, 0), (1, 0), (0, 1)]
    mixed = program(
        kernel(
            f"void kernel_main() {{ constexpr int n = get_tile_size(2); {STORE} n; }}",
            workers=workers,
        ),
        buffers=[
            ring(2, 1, 32, workers[:1], DataFormat.Bfp8_b),
            ring(2, 1, 32, workers[1:2], DataFormat.Float32),
        ],
    )
    assert [result(mixed, pe) for pe in workers[:2]] == [1088, 4096]
    assert len(build_program(mixed)) == 2


def test_the_c_library_and_wide_arithmetic():
    text = f"""#include <cmath>
    void kernel_main() {{
        const uint32_t n = get_arg_val<uint32_t>(0);
        char text[32];
        std::memset(text, 0, 3 * n);
        std::memcpy(text, "abcdefghij", n);
        std::memmove(text + 1, text, n);
        const bool same = std::string_view(text) == "aabcdefghi";
        {STORE} (uint64_t{{n}} << 40) / (n * 100003) + int(std::sqrt(n * 100.0f)) + same;
    }}"""
    launched = program(kernel(text, runtime_args={ORIGIN: [9]}))
    assert result(launched) == (1 << 40) // 100_003 + 30 + 1


def test_the_headers_formats_are_the_hosts():
    checks = (
        f"static_assert(int(DataFormat::{each.name}) == {each.value});" for each in DataFormat
    )
    assert build_program(program(kernel("".join(checks) + "void kernel_main() {}")))


@pytest.mark.parametrize(
    ("statement", "advice"),
    [
        ("exp_tile_init()", 'include "api/compute/eltwise_unary/exp.h"'),
        ("get_write_ptr(0)", "only a reader or a writer has it"),
    ],
)
def test_a_call_of_another_header_is_traced(statement, advice):
    with pytest.raises(InputError, match=rf"compute.cpp:3: error: .*: {advice}"):
        build_program(program(kernel(in_main(statement), Role.COMPUTE)))


def test_headers_that_kernels_include_out_of_habit_are_there():
    names = "ckernel_defs", "debug/dprint_tensix", "api/debug/pause", "api/debug/ring_buffer"
    names += ("tt_metal/hw/inc/api/dataflow/dataflow_api",)
    text = "".join(f'#include "{name}.h"\n' for name in names)
    assert result(program(kernel(text + in_main(f"PAUSE(); {STORE} 7")))) == 7
