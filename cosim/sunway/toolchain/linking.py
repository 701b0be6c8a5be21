"""Joining the objects of both kinds of core, and the libraries that they need, in one file."""

import re
from collections.abc import Sequence
from pathlib import Path
from string import Template

from waferlab.cosim.sunway.toolchain import libc, libcxx, runtime
from waferlab.cosim.sunway.toolchain.compiling import scratch
from waferlab.cosim.sunway.toolchain.target import PREFIX
from waferlab.cosim.toolchain import clang
from waferlab.cosim.toolchain.clang import Rejected
from waferlab.firmware.files import replacing
from waferlab.firmware.sunway import memory_map
from waferlab.firmware.sunway.arch import SW26010, Arch

_BARE_START, _LIBC_START = "__sw_start_bare", "__sw_start_libc"
_UNDEFINED = re.compile(r"error: undefined (?:hidden )?symbol: (\S+)")
_MPI = re.compile(r"P?MPI_|__sw_mpi")
_CXX = re.compile(rf"(?:{PREFIX})?(?:_Z|__cxa_(?!atexit)|__gxx_|_Unwind_|__dynamic_cast)")
_STANDARD_CXX = re.compile(rf"(?:{PREFIX})?(?:_[^Z]|_Z(?:T[VIS])?N?K?(?:S|10__cxxabi|[nd][awl]))")


def link(inputs: Sequence[str | Path], output: Path, arch: Arch = SW26010) -> None:
    """`inputs` are objects, archives and lld's options. It raises `Rejected`.

    Each attempt shows which symbols are missing, and so which libraries the next one needs.
    """
    with scratch() as work:
        attempt = _Link(list(map(str, inputs)), work)
        while missing := attempt.run():
            if not attempt.supply(missing):
                raise Rejected(_explained(attempt.said))
        _check_sizes(attempt.map.read_text("latin-1"), arch)
        with replacing(output) as partial:
            partial.write_bytes(attempt.output.read_bytes())
        if output.is_file():
            mode = output.stat().st_mode
            output.chmod(mode | (mode & 0o444) >> 2)


class _Link:
    def __init__(self, inputs: list[str], work: Path) -> None:
        self.output, self.map, self._script = work / "out", work / "map", work / "link.ld"
        self.said = ""
        self._inputs, self._archives = inputs, [runtime.basic()]
        self._members: list[libc.Member] = []
        self._wanted = set[str]()
        self._aliases = {"__sw_start": _BARE_START}
        self._cxx = libcxx.archives()

    def run(self) -> set[str]:
        """Returns the symbols that are undefined."""
        script = Template(Path(__file__).with_name("link.ld").read_text())
        aliases = (f'"{name}" = "{value}";\n' for name, value in sorted(self._aliases.items()))
        self._script.write_text(script.substitute(vars(memory_map)) + "".join(aliases))
        members = (str(each.file) for each in self._members)
        try:
            clang.run(
                *("ld.lld", "-m", "elf64lriscv", "-static", "--gc-sections", "--threads=1"),
                *("--no-demangle", "--error-limit=0", "--eh-frame-hdr", "-z", "max-page-size=4096"),
                *("-z", "norelro", "--discard-locals", "-T", str(self._script), *self._inputs),
                *(*map(str, self._archives), "--start-lib", *members, "--end-lib"),
                *(f"-Map={self.map}", "-o", str(self.output)),
            )
        except Rejected as rejected:
            self.said = str(rejected)
            if not (missing := set(_UNDEFINED.findall(self.said))):
                raise Rejected(_explained(self.said)) from None
            return missing
        return set()

    def supply(self, missing: set[str]) -> bool:
        """Returns whether the next attempt will have more."""
        before = len(self._archives), len(self._members), dict(self._aliases)
        if any(map(_MPI.match, missing)) and runtime.mpi() not in self._archives:
            self._archives.append(runtime.mpi())
        plain = {name.removeprefix(PREFIX) for name in missing if not _MPI.match(name)}
        if plain - self._wanted:
            self._wanted |= {*plain, _LIBC_START}
            self._members = libc.members_for(self._wanted)
            self._aliases["__sw_start"] = _LIBC_START
        offered = {name for each in self._members for name in each.defines}
        standard = {name for name in missing if _CXX.match(name) and _STANDARD_CXX.match(name)}
        for name in missing:
            bare = name.removeprefix(PREFIX)
            if bare != name and (bare in offered or name in standard):
                self._aliases[name] = bare
        if standard and (archive := next(self._cxx, None)):
            self._archives.append(archive)
        return before != (len(self._archives), len(self._members), self._aliases)


def _explained(said: str) -> str:
    notes = [
        f"note: {name} is the name of a function `{name.removeprefix(PREFIX)}` in a file that is "
        "compiled with -slave\n"
        for name in _UNDEFINED.findall(said)
        if name.startswith(PREFIX)
    ]
    if re.search("is incompatible with|unsupported e_machine", said):
        notes.append("note: objects for SW64 or another processor cannot run here; compile again\n")
    if "out of range" in said:
        notes.append("note: static data must fit in 2 GB; take larger arrays from malloc\n")
    lines = said.replace("ld.lld: ", "").splitlines(keepends=True)
    return "".join([*lines[:60], *notes[:10]])


def _check_sizes(listing: str, arch: Arch) -> None:
    """`listing` is lld's map, whose rows start with two addresses, a size and an alignment."""
    rows = re.findall(
        r"^ *([0-9a-f]+) +[0-9a-f]+ +([0-9a-f]+) +\d+ ( *)(.+)", listing, re.MULTILINE
    )
    spans = [(int(at, 16), int(size, 16), len(indent), name) for at, size, indent, name in rows]
    ends = {name: at + size for at, size, indent, name in spans if not indent}
    code = max(ends.get(name, 0) for name in (".text", ".literals")) - memory_map.CODE_BASE
    if code > arch.code_bytes:
        raise Rejected(f"error: the code has {code:,} bytes, and room for {arch.code_bytes:,}\n")
    if (used := ends.get(".ldm", 0) - memory_map.LDM_BASE) > arch.ldm_bytes:
        sections = ((size, re.search(r":\(\.ldm\.(.+)\)$", name)) for _, size, _, name in spans)
        largest = sorted(((size, found[1]) for size, found in sections if found), reverse=True)
        raise Rejected(
            f"error: the __thread_local variables take {used:,} bytes, and an LDM has "
            f"{arch.ldm_bytes:,}. The largest are:\n"
            + "".join(f"{size:>12,}  {name}\n" for size, name in largest[:8])
        )
