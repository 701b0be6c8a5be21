"""What every machine's benchmark is made of. The command is tools/bench.py."""
