"""The routers, and a worker's interfaces to them. docs/tensix/noc.md describes them."""

from waferlab.hdl.tensix.noc.interface import Interface
from waferlab.hdl.tensix.noc.router import Router

__all__ = ["Interface", "Router"]
