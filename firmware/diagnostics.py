"""Pieces of messages that quote or correct what the user wrote."""

import os
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in text.expandtabs(4))


def nearby(file: str) -> str:
    """Its path from the current folder, if it lies below that."""
    return file.removeprefix(f"{Path.cwd()}{os.sep}")


def suggestion(name: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown name: the likeliest one meant, if any."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    close = get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0.75)
    return f"; did you mean {by_lower_case[close[0]]}?" if close else ""
