"""A mesh on an FPGA, behind a serial port."""

from waferlab.cosim.wse.backends.serial.backend import open_serial
from waferlab.cosim.wse.backends.serial.line import Line

__all__ = ["Line", "open_serial"]
