"""`cstorch.backends`: settings of the vendor's compiler and servers, which scripts may set."""

from types import SimpleNamespace
from typing import Any, NoReturn

from waferlab.firmware.errors import InputError

_SERVERS = "compile_crd", "execute_crd", "wrk", "act", "cmd", "wgt", "chf"


class UnknownName(InputError, AttributeError):
    """`hasattr` takes it for a no, and `cs_python` shows it without a traceback."""


class _Flags(SimpleNamespace):
    def __getattr__(self, name: str) -> Any:
        self._refuse(name)

    def __setattr__(self, name: str, value: object) -> None:
        if name not in vars(self):
            self._refuse(name)
        super().__setattr__(name, value)

    def _refuse(self, name: str) -> NoReturn:
        raise UnknownName(f"cstorch.backends has no {name} there, only {', '.join(vars(self))}")


class _Backends:
    """Only `csx.debug.retrace_every_iteration` has an effect."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.csx = _Flags(
            precision=_Flags(optimization_level=1),
            performance=_Flags(
                micro_batch_size="auto",
                transfer_processes=5,
                max_transfer_bytes=None,
                compress_weights=False,
                use_speculative_optimizers=True,
            ),
            cluster=_Flags(auto_taint=False),
            debug=_Flags(
                retrace_every_iteration=False,
                lazy_initialization=True,
                optimize_initialization=True,
                log_initialization=True,
                skip_weight_init=False,
                drop_data=False,
                implicit_cast_cb16_to_fp32=False,
                skip_connectivity_check=False,
                fabric_type_blacklist=None,
                ini=SimpleNamespace(),
                debug_args=None,
                **{f"{server}_memory_gi": None for server in _SERVERS},
            ),
        )


backends = _Backends()
