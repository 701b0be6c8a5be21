"""Text in columns."""

from collections.abc import Sequence

_PREFIXES = ("", "k", "M", "G", "T", "P", "E")


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def scaled(value: float, unit: str) -> str:
    """Three digits, with an SI prefix."""
    value = float(f"{value:.3g}")
    if 0 < value < 1:
        power = next((power for power in (1, 2) if value * 1000**power >= 1), 3)
        return f"{value * 1000**power:.3g} {'mµn'[power - 1]}{unit}"
    power = min(len(f"{value:,.0f}".split(",")) - 1, len(_PREFIXES) - 1)
    return f"{value / 1000**power:.3g} {_PREFIXES[power]}{unit}"
