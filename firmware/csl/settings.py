"""Reading the structs that configure builtins, such as `.{ .async = true }`."""

from __future__ import annotations

from waferlab.firmware.csl import types
from waferlab.firmware.csl.values import Value, fields_of, record
from waferlab.firmware.diagnostics import suggestion
from waferlab.firmware.errors import InputError


class Settings:
    """A struct that may have only the fields `allowed`. Messages call it `what`."""

    def __init__(self, value: Value, what: str, *allowed: str) -> None:
        if type(value.type) is not types.Struct or (value.data and not value.type.names):
            raise InputError(f"{what} must be a struct with named fields, not {value.type}")
        self.what, self.fields = what, fields_of(value)
        for name in self.fields:
            if name not in allowed:
                hint = suggestion(name, allowed) or f"; it takes {', '.join(allowed) or 'none'}"
                raise InputError(f"{what} has no field .{name}{hint}")

    def __contains__(self, name: str) -> bool:
        return name in self.fields

    def get(self, name: str) -> Value | None:
        return self.fields.get(name)

    def required(self, name: str) -> Value:
        if name not in self.fields:
            raise InputError(f"{self.what} needs the field .{name}")
        return self.fields[name]

    def known(self, name: str, kind: types.Type | type[types.Type], wanted: str = "") -> Value:
        value = self.required(name)
        if not (value.type is kind or (isinstance(kind, type) and isinstance(value.type, kind))):
            raise InputError(f".{name} must be {wanted or kind}, not {value.type}")
        if not value.known:
            raise InputError(f".{name} must be known at comptime")
        return value

    def flag(self, name: str) -> bool:
        return name in self and bool(self.known(name, types.BOOL).data)

    def number(self, name: str, default: int = 0) -> int:
        return int(self.known(name, types.Integer, "an integer").data) if name in self else default

    def within(self, name: str, *allowed: str) -> Settings:
        return Settings(self.get(name) or record(), f".{name}", *allowed)

    def choice(self, name: str, *choices: str) -> str | None:
        """Which of them a field such as `.priority = .{ .high = true }` names, if it is there."""
        inner = self.within(name, *choices)
        chosen = [each for each in inner.fields if inner.flag(each)]
        if name in self and len(chosen) != 1:
            raise InputError(f".{name} must have just one of {', '.join(choices)} set to true")
        return chosen[0] if chosen else None
