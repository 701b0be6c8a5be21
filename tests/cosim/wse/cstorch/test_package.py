"""`cerebras.pytorch` as `cs_python` offers it."""

import subprocess

from tests.support.ranks import SCRIPTS


def cs_python(code):
    return subprocess.run([SCRIPTS / "cs_python", "-c", code], capture_output=True, text=True)


def test_every_kind_of_import_works_and_a_lacking_name_is_refused():
    result = cs_python("""\
import sys
import cerebras.sdk
assert "torch" not in sys.modules
from cerebras.pytorch.optim import lr_scheduler
import cerebras.pytorch as cstorch, cerebras.pytorch.distributed as dist, cerebras_pytorch
from cerebras.pytorch.backend import use_cs
from cerebras.pytorch.utils.data import DataLoader
assert lr_scheduler.StepLR is cstorch.optim.lr_scheduler.StepLR
assert cerebras_pytorch.utils.DataLoader is DataLoader and not hasattr(cstorch, "mesh")
backend = cstorch.backend("CSX", artifact_dir="logs", cluster_config=dist.ClusterConfig(num_csx=2))
print(use_cs(), (cstorch.ones((1,), dtype=sys.modules["torch"].int16) << 3).tolist())
try:
    from cerebras.pytorch import mesh
except ImportError as error:
    print(error)
cstorch.amp.half_function
""")
    see = "docs/reference/cstorch.md lists what it has"
    assert result.stdout == f"True [8]\nwaferlab has no cerebras.pytorch.mesh: {see}\n"
    assert result.stderr == (
        f"error: waferlab has no cerebras.pytorch.amp.half_function: {see}\n"
        "  the host script was at <string>:16\n"
    )
    assert result.returncode == 2


def test_a_missing_dependency_is_named():
    result = cs_python("import sys; sys.modules['h5py'] = None; import cerebras.pytorch")
    assert result.stderr == (
        "error: cerebras.pytorch needs h5py: pip install 'waferlab[torch]'\n"
        "  the host script was at <string>:1\n"
    )
    assert result.returncode == 2
