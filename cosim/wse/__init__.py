"""The golden model, the lockstep check, Device and its back ends."""
