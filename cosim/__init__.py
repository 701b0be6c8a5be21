"""Whatever executes a Program."""
