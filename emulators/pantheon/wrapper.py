"""Stands in for one of Pantheon's wrappers inside a sandbox, where Python 2.7 runs it.

The session does the sending. This only says that it has been started, and holds its tunnel open.
"""

import os
import signal
import sys

if __name__ == "__main__":
    if sys.argv[1] == "run_first":
        sys.stdout.write("receiver\n")
    elif sys.argv[1] in ("sender", "receiver"):
        words = sys.argv[1:]
        words.insert(0, str(os.getpid()))
        sys.stderr.write("\naleloop-end " + " ".join(words) + "\n")
        signal.pause()
