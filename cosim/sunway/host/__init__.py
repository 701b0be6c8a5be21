"""What the host does for a program: loading it, running it, and serving its system calls."""
