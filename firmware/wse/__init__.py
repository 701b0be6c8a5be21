"""The contract that the RTL and the model share, and the programs built on it."""
