"""Where a script's steps run: on a simulated cluster ("CSX"), or in plain PyTorch ("CPU")."""

import os
from pathlib import Path
from typing import Self

import torch

from waferlab.cosim.wse.cluster.settings import ClusterSettings
from waferlab.cosim.wse.cstorch.distributed import ClusterConfig
from waferlab.cosim.wse.cstorch.ranks import LeadingCluster
from waferlab.cosim.wse.cstorch.stepping import is_tracing
from waferlab.cosim.wse.cstorch.updates import Update
from waferlab.firmware.errors import InputError

HOST = torch.device("cpu")  # MemoryX's weights are ordinary tensors


class Device:
    """Scripts build their models inside it, which a real cluster needs to do so lazily."""

    torch_device, type = HOST, HOST.type

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_failure: object) -> None:
        pass


class Backend:
    device, torch_device = Device(), HOST
    is_gpu = False

    def __init__(
        self,
        backend_type: str,
        artifact_dir: str | os.PathLike[str] | None = None,
        compile_dir: str | None = None,
        compile_only: bool = False,
        validate_only: bool = False,
        cluster_config: ClusterConfig | None = None,
        use_cs_grad_accum: bool = False,
        **unknown: object,
    ) -> None:
        if str(backend_type).upper() not in ("CSX", "CPU"):
            raise InputError(f'the back end must be "CSX" or "CPU", not {backend_type!r}')
        if unknown:
            raise InputError(f"cstorch.backend has no argument {', '.join(unknown)}")
        self.name = backend_type.upper()
        self.is_csx = self.name == "CSX"
        self.is_cpu = not self.is_csx
        self.artifact_dir = Path(artifact_dir or ".")
        self.is_e2e_execution = self.is_cpu or not (compile_only or validate_only)
        self.cluster_config = cluster_config or ClusterConfig()
        self.models: list[torch.nn.Module] = []  # those that were compiled
        self.loss: float | None = None  # of the latest step
        self.update: Update | None = None  # which follows that step
        self._cluster: LeadingCluster | None = None

    @property
    def cluster(self) -> LeadingCluster:
        """It starts when a step first needs it."""
        if not self._cluster:
            settings = ClusterSettings.from_environment(self.cluster_config.num_csx)
            self._cluster = LeadingCluster(settings)
        return self._cluster

    @property
    def simulated_seconds(self) -> float | None:
        """How long the cluster has worked. None where nothing is timed."""
        return self._cluster.seconds if self._cluster else None

    @property
    def is_tracing(self) -> bool:
        return is_tracing()

    def configure(self, cluster_config: ClusterConfig) -> None:
        if self._cluster and cluster_config.num_csx != self.cluster_config.num_csx:
            raise InputError(
                f"the cluster has started with num_csx={self.cluster_config.num_csx}, "
                f"so it cannot have {cluster_config.num_csx}"
            )
        self.cluster_config = cluster_config

    def close(self) -> None:
        cluster, self._cluster = self._cluster, None
        if cluster:
            cluster.close()


_current: list[Backend] = []


def backend(backend_type: str | None = None, *arguments: object, **options: object) -> Backend:
    """A new back end, in place of any other. With no arguments, the present one."""
    if backend_type is None and not options:
        return required_backend()
    new = Backend(backend_type, *arguments, **options)  # type: ignore[arg-type]
    close_backend()
    _current.append(new)
    return new


def close_backend() -> None:
    if _current:
        _current.pop().close()


def required_backend() -> Backend:
    if not _current:
        raise InputError("there is no back end yet: call cstorch.backend or cstorch.compile first")
    return _current[0]


def current_backend(raise_exception: bool = True, raise_warning: bool = True) -> Backend | None:
    return required_backend() if _current or raise_exception else None


def current_torch_device() -> torch.device:
    return HOST


def use_cs() -> bool:
    return any(each.is_csx for each in _current)
