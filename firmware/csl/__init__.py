"""The CSL compiler: parse, evaluate comptime and check types, LLVM, then our assembler."""

from waferlab.firmware.csl.compiled import Compiled
from waferlab.firmware.csl.driver import compile_layout
from waferlab.firmware.csl.options import Options

__all__ = ["Compiled", "Options", "compile_layout"]
