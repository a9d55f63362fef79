"""Runs its arguments as a command, since a GN action can run only a Python script."""

import os
import sys

if __name__ == "__main__":
    try:
        os.execvp(sys.argv[1], sys.argv[1:])
    except OSError as error:
        sys.exit(f"Cannot run {sys.argv[1]}: {error.strerror}. Set the GN arg optbench_executable.")
