"""The five-port router.

State that every color has is kept as *planes*: vectors with a bit for each color. One operation
then serves all colors, which is what makes the router quick to simulate. Only the payloads are
kept color by color.
"""

from waferlab.hdl.wse.router.router import Router

__all__ = ["Router"]
