"""The lockstep check: the model follows the trace of the RTL. See docs/verification.md."""
