"""The examples of the pages on kernels and on the `Device`."""

from tests.cosim.tensix.host.programs import ORIGIN, device, kernel, program, ring
from tests.docs.pages import BLOCK, ROOT


def blocks(page, language):
    text = (ROOT / "docs" / "tensix" / page).read_text(encoding="utf-8")
    return [body for kind, _, body in BLOCK.findall(text) if kind == language]


def test_the_devices_example_passes_its_own_check():
    (example,) = blocks("device.md", "python")
    assert "assert " in example
    exec(example, {})


def test_the_reader_prints_what_the_page_shows(capsys):
    (text,) = blocks("kernels.md", "cpp")
    with device() as chip:
        tensor = chip.allocator.allocate(8, 64)
        arguments = {ORIGIN: [tensor.address, tensor.pages]}
        reader = kernel(text, compile_args=tensor.accessor_args(), runtime_args=arguments)
        chip.launch(program(reader, buffers=[ring(0, 8, 64)]))
    assert capsys.readouterr().out in blocks("kernels.md", "text")
