"""A mypy plugin that refuses a port which a Component does not have, such as `self.fetch.vaild`.

mypy asks it about each name that would fall to the `__getattr__` of `Component` or `Interface`. A
value that is known only as a plain `Component`, or as `Any`, may have any port.
"""

import functools
import hashlib
import sys
from collections.abc import Callable
from difflib import get_close_matches
from importlib import import_module
from operator import attrgetter
from pathlib import Path

from mypy.errorcodes import ATTR_DEFINED
from mypy.nodes import TypeInfo
from mypy.plugin import AttributeContext, Plugin, ReportConfigContext
from mypy.types import Instance, Type, TypeVarType, get_proper_type

_HERE = Path(__file__).parent
sys.path.insert(0, str(_HERE))  # so that waferlab is this checkout, whatever is installed

from port_names import Port, UnreadableError, ports_of  # noqa: E402

_COMPONENT = "waferlab.hdl.lib.component.Component"
_INTERFACE = "waferlab.hdl.lib.component.Interface"


class PortPlugin(Plugin):
    def get_attribute_hook(self, fullname: str) -> Callable[[AttributeContext], Type] | None:
        base, _, name = fullname.rpartition(".")
        is_port = base in (_COMPONENT, _INTERFACE) and name != "signature"
        return functools.partial(self._look_up, name) if is_port else None

    def report_config_data(self, ctx: ReportConfigContext) -> str | None:
        """mypy cannot tell that a port has gone, so any edit to the RTL checks its users again."""
        is_ours = ctx.id.startswith("waferlab.") and ctx.path.endswith(".py")
        return _sources() if is_ours and b"waferlab.hdl" in Path(ctx.path).read_bytes() else None

    def _look_up(self, name: str, ctx: AttributeContext) -> Type:
        owner = get_proper_type(ctx.type)
        if isinstance(owner, TypeVarType):  # as Self is
            owner = get_proper_type(owner.upper_bound)
        if isinstance(owner, Instance) and owner.type.fullname == _INTERFACE:
            owner = get_proper_type(owner.args[0])
        if not isinstance(owner, Instance) or owner.type.fullname == _COMPONENT:
            return ctx.default_attr_type
        try:
            ports = ports_of(_class_of(owner.type))
        except (UnreadableError, ImportError) as error:
            problem = f'cannot read the ports of "{owner.type.name}", because of `{error}`'
        else:
            if name in ports:
                return self._type_of(ports[name]) or ctx.default_attr_type
            hint = "".join(f'; maybe "{near}"?' for near in get_close_matches(name, ports, 1))
            problem = f'"{owner.type.name}" has no port "{name}"{hint}'
        ctx.api.fail(problem, ctx.context, code=ATTR_DEFINED)
        return ctx.default_attr_type

    def _type_of(self, port: Port) -> Type | None:
        """None for a signal, which stays Any."""
        if port.signature is None:
            return None
        found = self._instance(f"{port.signature.__module__}.{port.signature.__qualname__}")
        for generic in (_INTERFACE, *["builtins.list"] * port.dimensions):
            found = found and self._instance(generic, found)
        return found

    def _instance(self, fullname: str, *arguments: Type) -> Instance | None:
        symbol = self.lookup_fully_qualified(fullname)
        node = symbol and symbol.node
        return Instance(node, arguments) if isinstance(node, TypeInfo) else None


def _class_of(info: TypeInfo) -> type:
    """The class itself. Its module is imported, as the names of ports often come from tables."""
    name = info.fullname.removeprefix(f"{info.module_name}.")
    try:
        found: type = attrgetter(name)(import_module(info.module_name))
    except Exception as error:
        raise ImportError(f"{type(error).__name__}: {error}") from None
    return found


@functools.cache
def _sources() -> str:
    folders = (_HERE / "waferlab" / floor for floor in ("firmware", "hdl"))
    paths = sorted(path for folder in folders for path in folder.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


def plugin(version: str) -> type[Plugin]:
    return PortPlugin
