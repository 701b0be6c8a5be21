"""Small CSL projects, compiled into folders as cslc would."""

from waferlab.cosim.wse.sdk.runtime import SdkRuntime
from waferlab.firmware import WSE2
from waferlab.firmware.csl import Options, compile_layout, folder

OFFSETS = 4, 1
PRELUDE = """
param memcpy_params;
const host = @import_module("<memcpy/memcpy>", memcpy_params);
"""
LAYOUT = """
const memcpy = @import_module("<memcpy/get_params>", .{{ .width = {w}, .height = {h}, {streams} }});
layout {{
  @set_rectangle({w}, {h});
  for (@range(u16, {h})) |y| {{
    for (@range(u16, {w})) |x| {{
      @set_tile_code(x, y, "pe.csl", .{{ .memcpy_params = memcpy.get_params(x) }});
    }}
  }}
  {layout}
}}
"""


def build(root, code, layout="", *, size=(1, 1), streams="", arch=WSE2, bf16=False):
    """Every PE runs `code`, in which `host` is <memcpy/memcpy>. `layout` ends the layout block."""
    text = LAYOUT.format(w=size[0], h=size[1], streams=streams, layout=layout)
    (root / "layout.csl").write_text(text)
    (root / "pe.csl").write_text(PRELUDE + code)
    compiled = compile_layout(root / "layout.csl", Options(arch=arch, bf16=bf16))
    assert not compiled.warnings, compiled.warnings
    folder.save(
        folder.Output(compiled.program, compiled.exports, fabric_offsets=OFFSETS), root / "out"
    )
    return root / "out"


def started(out):
    runner = SdkRuntime(out, cmaddr=None)
    runner.load()
    runner.run()
    return runner
