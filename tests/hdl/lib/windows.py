"""Random accesses to a `BankPort`, worked out byte by byte."""

from dataclasses import dataclass

from tests.support.blocks import mask
from waferlab.hdl.lib.crossbar import Banking


@dataclass
class Access:
    banking: Banking
    start: int  # even, as is the length
    length: int
    data: bytes | None  # None for a read

    @classmethod
    def random(cls, dice, banking, size, *, writes):
        start = dice.randrange(0, size, 2)
        most = min(banking.window_bytes - start % banking.word_bytes, size - start)
        length = dice.randrange(2, most + 1, 2)
        return cls(banking, start, length, dice.randbytes(length) if writes else None)

    @property
    def addresses(self):
        return range(self.start, self.start + self.length)

    @property
    def words(self):
        return {address // self.banking.word_bytes for address in self.addresses}

    @property
    def banks(self):
        return {word % self.banking.banks for word in self.words}

    @property
    def places(self):
        """Of each byte, in the window's data."""
        return [address % self.banking.window_bytes for address in self.addresses]

    @property
    def window(self):
        size, window = self.banking.word_bytes, [{}, {}]
        for word in self.words:
            halves = mask(at in self.addresses for at in range(word * size, (word + 1) * size, 2))
            window[word % 2] = {"used": 1, "halves": halves, "pair": word // 2}
        return window

    def drive(self, sim, port, go):
        written = list(zip(self.places, self.data or b"", strict=False))
        sim.set(port.window, self.window)
        sim.set(port.go, go)
        sim.set(port.write, sum(1 << place for place, _ in written))
        sim.set(port.write_data, sum(byte << 8 * place for place, byte in written))

    def found(self, sim, port):
        return bytes(sim.get(port.read_data) >> 8 * place & 0xFF for place in self.places)

    def expected(self, memory):
        return bytes(memory[self.start : self.start + self.length])

    def store(self, memory):
        memory[self.start : self.start + self.length] = self.data


def rest(sim, port):
    sim.set(port.window, [{}, {}])
    sim.set(port.go, 0)
