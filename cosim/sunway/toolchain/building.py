"""A `Program` as an executable, which is kept for as long as its sources stay the same."""

from pathlib import Path

from waferlab.cosim.rtl.cache import cached
from waferlab.cosim.sunway.toolchain import runtime
from waferlab.cosim.sunway.toolchain.compiling import compile_source, preprocess, scratch
from waferlab.cosim.sunway.toolchain.linking import link
from waferlab.cosim.toolchain.clang import Rejected
from waferlab.firmware.errors import InputError
from waferlab.firmware.sunway.cores import Role
from waferlab.firmware.sunway.program import Program


def build(program: Program) -> Path:
    """The same as `sw5cc -hybrid` makes. The compiler's refusal is an InputError."""
    arch = program.floorplan.arch
    flags = ["-fgnu89-inline", *(f"-D{name}={value}" for name, value in program.defines.items())]
    sides = (Role.MPE, program.host), (Role.CPE, program.slave)
    sources = [(role, Path(each).absolute()) for role, files in sides for each in files]

    def own(source: Path) -> list[str]:
        return flags if source.suffix == ".c" else flags[1:]

    def make(folder: Path) -> None:
        with scratch() as work:
            objects = [work / f"{n}-{source.stem}.o" for n, (_, source) in enumerate(sources)]
            for (role, source), output in zip(sources, objects, strict=True):
                compile_source(role, source, output, own(source))
            link(objects, folder / "program.elf", arch)

    try:
        texts = [
            ascii((role, preprocess(role, each, [*own(each), "-w"]))) for role, each in sources
        ]
        key = [*runtime.identity(), f"{arch.ldm_bytes} {arch.code_bytes}", *texts]
        return cached("sunway-program", key, make) / "program.elf"
    except Rejected as rejected:
        raise InputError(str(rejected).rstrip()) from None
