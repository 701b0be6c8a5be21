"""`tt_python`: run a host script, with `ttnn` importable in this process alone."""

import os

import click

from waferlab.cosim.run.options import STATISTICS_VARIABLE, TYPED
from waferlab.cosim.tensix.sdk import ttnn
from waferlab.cosim.tensix.sdk.devices import Card, n150
from waferlab.firmware.diagnostics import nearby
from waferlab.firmware.errors import InputError
from waferlab.firmware.preset_file import load_preset
from waferlab.firmware.tensix.arch import PRESETS
from waferlab.firmware.tensix.floorplan import Floorplan
from waferlab.tools.host_scripts import Interpreter, variables_help
from waferlab.tools.options import parse_mesh

_FLAGS = {"--arch": "WAFERLAB_ARCH", "--mesh": "WAFERLAB_MESH"}
_NOT_HERE = "port", "warn", "races"
_PRESETS = {each.name: each for each in PRESETS}
_VARIABLES = {
    _FLAGS["--arch"]: f"Like --arch: {', '.join(_PRESETS)}, or a TOML file that derives one.",
    _FLAGS["--mesh"]: "Like --mesh: the workers. By default all of them, up to an n150's 8x8.",
    **{TYPED[name].variable: TYPED[name].summary for name in TYPED if name not in _NOT_HERE},
    STATISTICS_VARIABLE: "A JSON file for the cycles of each launch, and the event counts.",
}
USAGE = f"""\
usage: tt_python [-u] [--arch NAME|FILE] [--mesh WxH] SCRIPT [ARGUMENT]...
       tt_python [-u] [--arch NAME|FILE] [--mesh WxH] -c CODE | -m MODULE | - [ARGUMENT]...

Run a host script that was written for Tenstorrent's ttnn, on waferlab's RTL.
These variables set the run's options. Write 1 or 0 for one that is on or off.

{variables_help(_VARIABLES)}"""


class TtPython(Interpreter):
    name, usage = "tt_python", USAGE
    _card: Card | None = None

    def prepare(self, words: list[str]) -> list[str]:
        given = {flag: os.environ.get(variable, "").strip() for flag, variable in _FLAGS.items()}
        while words and (flag := words[0].partition("=")[0]) in given:
            _, joined, value = words.pop(0).partition("=")
            if not (joined or words):
                raise InputError(f"{flag} needs a value")
            given[flag] = value if joined else words.pop(0)
        self._card = Card(_floorplan(given["--arch"], given["--mesh"]))
        ttnn.install(self._card)
        return words

    def finish(self) -> None:
        if self._card:
            self._card.close()

    def shown(self, file: str) -> str:
        return nearby(file)


def _floorplan(preset: str, mesh: str) -> Floorplan:
    arch = load_preset(preset, _PRESETS) if preset else PRESETS[0]
    try:
        return Floorplan(arch, *parse_mesh(mesh)) if mesh else n150(arch)
    except click.BadParameter as error:
        raise InputError(f"the mesh: {error.message}") from None


main = TtPython().main
