"""Starting ranks on this machine."""

import subprocess
import sysconfig
from contextlib import contextmanager
from pathlib import Path

SCRIPTS = Path(sysconfig.get_path("scripts"))
ROOT = Path(__file__).parents[2]
PATIENCE = 600  # seconds: enough to compile a tile, and far more than any run here needs


@contextmanager
def started(ranks, *command, env=None):
    with subprocess.Popen(
        [SCRIPTS / "mpiexec", "-n", str(ranks), *map(str, command)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        cwd=ROOT,
        env=env,
    ) as job:
        try:
            yield job
        finally:
            job.terminate()


def mpiexec(ranks, *command, env=None, timeout=PATIENCE):
    with started(ranks, *command, env=env) as job:
        stdout, stderr = job.communicate(timeout=timeout)
    return subprocess.CompletedProcess(command, job.returncode, stdout, stderr)
