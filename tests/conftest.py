import os
import signal
import tempfile

# A shell's background jobs ignore Ctrl-C, and so would the children that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

# What the tests' commands write is not noted among the user's own outputs.
_STATE = tempfile.TemporaryDirectory(prefix="waferlab-state-")
os.environ["XDG_STATE_HOME"] = _STATE.name
