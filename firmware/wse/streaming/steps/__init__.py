"""For each kind of step, its commands and what they cost."""
