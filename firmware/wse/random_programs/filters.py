"""Random filters, and a forecast of what each keeps."""

from waferlab.firmware.dice import Dice
from waferlab.firmware.wse.random_programs.circuits import Wavelet
from waferlab.firmware.wse.random_programs.mechanisms import Mechanism
from waferlab.firmware.wse.settings import FILTER_KINDS, Words, filter_words

INDICES = 12  # senders to a range filter use those below this


class RandomFilter:
    def __init__(self, dice: Dice) -> None:
        self.kind = dice.choice(list(FILTER_KINDS))
        self.mechanism = Mechanism[f"{self.kind.upper()}_FILTER"]
        if self.kind == "range":
            self._state = {"min": dice.randint(0, 5), "max": dice.randint(4, INDICES)}
        else:
            limit = dice.randint(0, 9)
            self._state = {
                "count": dice.pick(0, dice.randint(0, limit), 0xFFFE),
                "limit": limit,
                "max": dice.randint(0, limit),
                "count_data": int(dice.chance(0.85)),
                "count_control": dice.getrandbits(1),
                "only_control": int(dice.chance(0.1)),
            }
        if self.kind == "sparse" and dice.chance(0.6):
            self._state["reload"] = dice.randint(0, 20)
        self._on = True

    def words(self, color: int) -> Words:
        return filter_words(color, self.kind, self._state)

    def keeps(self, wavelet: Wavelet) -> bool:
        """Decide on the next wavelet, and count it."""
        state, control = self._state, bool(wavelet.commands)
        if self.kind == "range":
            return control or wavelet.any_number or state["min"] <= wavelet.tag <= state["max"]
        if not self._on:
            return True
        count = state["count"]
        if state["count_control" if control else "count_data"]:
            state["count"] = 0 if count == state["limit"] else (count + 1) % 0x1_0000
            if count == state["limit"] and self.kind == "sparse":
                self._on = "reload" in state
                state["limit"] = state.pop("reload", 0)
        return control and count == state["max"] if state["only_control"] else count <= state["max"]
