"""Compiling and running small CSL programs."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from waferlab.cosim import Device
from waferlab.firmware import InputError
from waferlab.firmware.csl import Options, compile_layout

ONE_PE = """layout {
  @set_rectangle(1, 1);
  @set_tile_code(0, 0, "pe.csl");
  @export_name("main", fn() void);
}"""
# It follows the test's source, so that line numbers stay as they are written.
DONE = """
fn done() void { @tile_instruction("host.done"); }
comptime { @export_symbol(main); }
"""


def compile_files(files, **options):
    """Compile "layout.csl", one of `files`, each a name and its text or bytes."""
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            (path := Path(folder, name)).parent.mkdir(exist_ok=True, parents=True)
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return compile_layout(Path(folder, "layout.csl"), Options(**options))


def compile_pe(source, files=(), layout=ONE_PE, **options):
    """`source` has `fn main() void`, and calls `done()` when it has finished."""
    return compile_files({"layout.csl": layout, "pe.csl": source + DONE, **dict(files)}, **options)


@contextmanager
def loaded(source, backend="model", **options):
    """A Device with the program on it. Its globals are symbols, and `export.main` launches it."""
    program = compile_pe(source, **options).program
    with Device(program, backend=backend, lockstep=backend != "model") as device:
        yield device


def run(source, results, inputs=(), **options):
    """Write the arrays of `inputs`, launch main, and read each of `results`, a name and a dtype."""
    with loaded(source, **options) as device:
        for name, array in dict(inputs).items():
            device.write(name, array)
        device.launch("export.main")
        return {name: device.read(name, dtype).squeeze((0, 1)) for name, dtype in results.items()}


def check(body, declarations="", **options):
    """Run statements, of which a failed `@assert` halts the PE and names its line."""
    run(f"{declarations}\nfn main() void {{\n{body}\ndone(); }}", {}, **options)


def refusal(source, **options):
    """The message that compiling gives."""
    if "fn main(" not in source:
        source += "\nfn main() void {}"
    with pytest.raises(InputError) as raised:
        compile_pe(source, **options)
    return str(raised.value)
