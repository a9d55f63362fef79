"""Turns what a command raises into a message and an exit status."""

import os
import signal
import sys
from collections.abc import Callable

from compiler_opt.console import note
from compiler_opt.errors import OptbenchError


def exit_status(command: Callable[[], int]) -> int:
    try:
        status = command()
        sys.stdout.flush()
    except OptbenchError as error:
        note(f"error: {error}")
        return error.exit_status
    except BrokenPipeError:
        # The reader left, as `head` does. Python would complain again at its final flush.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        note(f"error: {error}")
        return 1
    except KeyboardInterrupt:
        note("Interrupted.")
        return 128 + signal.SIGINT
    return status
