"""The host: it loads a program, copies arrays, launches functions and waits for them."""
