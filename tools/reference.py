"""Prints the page of instructions and registers: `python -m waferlab.tools.reference > FILE`."""

from waferlab.firmware.wse.reference import page

if __name__ == "__main__":
    print(page(), end="")
