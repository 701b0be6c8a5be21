"""Arming a board's logic analyser, and reading what it has stored."""

from typing import Any

import numpy as np

from waferlab.cosim.wse.backends.serial.line import Line
from waferlab.firmware.errors import InputError
from waferlab.firmware.wse.analyser import (
    FIRST_ROW_COLUMN,
    MOST_ROWS,
    READING,
    ROWS,
    SETTINGS_COLUMN,
    STATE,
    STATE_COLUMN,
    Plan,
    words_in,
)
from waferlab.firmware.wse.bridge import MOST_RECEIVED, Identity, Order


def require_analyser(identity: Identity) -> None:
    if not identity.has_analyser:
        raise InputError(
            "the board has no logic analyser, and so no waves: "
            "build its bitstream again, without --no-analyser"
        )


def arm(line: Line, plan: Plan, settings: int) -> None:
    """Whatever it held is lost."""
    words = np.frombuffer(settings.to_bytes(4 * words_in(plan.settings), "little"), "<u4")
    line.ask(words, order=Order.ARM)


def state_of(line: Line) -> Any:
    """As `STATE`. It does not disturb a capture."""
    return STATE.unpack(_read(line, STATE_COLUMN, 0, 1)[0] % (1 << STATE.width))


def in_words(state: Any) -> str:
    if not state.used:
        return "idle"
    if state.triggered:
        return "full" if state.overflowed else "triggered"
    return "armed" if state.armed else "stopped"


class Capture:
    """It stops the analyser. A column crosses the line only when one of its fields is asked for."""

    def __init__(self, line: Line, plan: Plan) -> None:
        line.ask(order=Order.STOP)
        self._line, self.plan, self.state = line, plan, state_of(line)
        if not self.state.used:
            raise InputError("the analyser has not been armed: use `waferlab board --arm`")
        words = _read(line, SETTINGS_COLUMN, 0, words_in(plan.settings))
        self.settings = plan.settings.unpack(sum(each << 32 * at for at, each in enumerate(words)))
        self.rows: int = MOST_ROWS if self.state.filled else self.state.next_row
        self._columns: dict[int, list[int]] = {}

    def __getitem__(self, field: str) -> list[int]:
        """Its value in each row, from the oldest."""
        (first, bit), width = divmod(self.plan.row.offsets[field], 32), self.plan.row.widths[field]
        columns = [self._column(first + at) for at in range((bit + width + 31) // 32)]
        rows = (sum(w << 32 * at for at, w in enumerate(row)) for row in zip(*columns, strict=True))
        return [row >> bit & (1 << width) - 1 for row in rows]

    def _column(self, number: int) -> list[int]:
        if number not in self._columns:
            oldest = self.state.next_row - self.rows
            self._columns[number] = _read(self._line, FIRST_ROW_COLUMN + number, oldest, self.rows)
        return self._columns[number]


def _read(line: Line, column: int, first: int, count: int) -> list[int]:
    words: list[int] = []
    for done in range(0, count, MOST_RECEIVED):
        asked = READING.pack(
            column=column, row=(first + done) % ROWS, count=min(count - done, MOST_RECEIVED)
        )
        words += line.ask(np.array([asked], np.uint32), order=Order.READ).words.tolist()
    return words
