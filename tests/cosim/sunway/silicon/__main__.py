"""Prints the rows of the tables in docs/sunway/silicon.md."""

from tests.cosim.sunway.silicon.figures import rows

for row in rows():
    print(row, flush=True)
