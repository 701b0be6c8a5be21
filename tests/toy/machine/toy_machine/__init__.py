"""The smallest machine: a row of bare cores, each of which can send words to the next."""
