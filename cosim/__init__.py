"""Whatever executes a Program."""

import lazy_loader

# The names in __init__.pyi are imported on first use, so that shared code loads no machine.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
