"""A script: assemble.py SOURCE OBJECT TRIPLE PROCESSOR FEATURES.

LLVM runs in a process of its own so that several modules compile at once, and Ctrl-C can stop it.
This imports nothing of ours, which would take longer than a small module does.
"""

import sys
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm


def machine_for(triple: str, name: str, features: str) -> Any:
    return llvm.Target.from_triple(triple).create_target_machine(
        cpu=name, features=features, opt=2, reloc="pic", codemodel="small"
    )


if __name__ == "__main__":
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    source, result, *target = sys.argv[1:]
    module = llvm.parse_assembly(Path(source).read_text(encoding="utf-8"))
    Path(result).write_bytes(machine_for(*target).emit_object(module))
