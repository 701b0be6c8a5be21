"""The golden model: what a mesh computes, with no notion of time. See docs/architecture.md."""

from waferlab.cosim.wse.model.backend import ModelBackend

__all__ = ["ModelBackend"]
