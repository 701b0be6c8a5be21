"""`cs_python`: run a host script, with `cerebras` importable in this process alone."""

import os
import shutil
import sys
from pathlib import Path
from types import CodeType

from waferlab.cosim.run.options import TYPED
from waferlab.cosim.wse.cluster.settings import VARIABLES
from waferlab.cosim.wse.cstorch import importing
from waferlab.cosim.wse.sdk import cerebras
from waferlab.cosim.wse.sdk.runtime import SdkRuntime
from waferlab.tools.host_scripts import Interpreter, variables_help
from waferlab.tools.wse import numpy1

USAGE = f"""\
usage: cs_python [-u] SCRIPT [ARGUMENT]...
       cs_python [-u] -c CODE | -m MODULE | - [ARGUMENT]...

Run a script that was written for Cerebras's SDK or for cerebras.pytorch, on waferlab's RTL.
These variables set the run's options. Write 1 or 0 for one that is on or off.

{variables_help({each.variable: each.summary for each in TYPED.values()})}

These describe the cluster of a script that uses cerebras.pytorch.

{variables_help(VARIABLES)}"""


class CsPython(Interpreter):
    name, usage = "cs_python", USAGE
    starters = "ast", numpy1.__name__

    def prepare(self, words: list[str]) -> list[str]:
        _offer_cslc()
        cerebras.install()
        importing.install()
        numpy1.install()
        return words

    def finish(self) -> None:
        SdkRuntime.close_all()
        importing.finish()

    def compile(self, source: str | bytes, file: str) -> CodeType:
        return numpy1.compile_cured(source, file)


def _offer_cslc() -> None:
    """Scripts spawn `cslc`. Ours is beside this command, though perhaps not on PATH."""
    folder = Path(sys.argv[0]).resolve().parent
    if (ours := shutil.which("cslc", path=folder)) and shutil.which("cslc") != ours:
        os.environ["PATH"] = os.pathsep.join([str(folder), *os.get_exec_path()])


main = CsPython().main
