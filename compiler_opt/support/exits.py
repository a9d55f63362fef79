"""Turns what a command raises into a message and an exit status."""

import os
import re
import signal
import sys
from collections.abc import Callable

from compiler_opt.errors import OptbenchError, UsageError
from compiler_opt.support import console

# A wheel does not bring these along.
_MISSING_LIBRARY = re.compile(r"lib(elf|pfm|Zydis|Zycore)\.so\S*: ")


def exit_status(command: Callable[[], int]) -> int:
    try:
        status = command()
        sys.stdout.flush()
    except OptbenchError as error:
        console.error(str(error))
        return error.exit_status
    except BrokenPipeError:
        # The reader left, as `head` does. Python would complain again at its final flush.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        console.error(str(error))
        return 1
    except ImportError as error:
        if not _MISSING_LIBRARY.search(str(error)):
            raise
        console.error(
            f"{error}.\nInstall optbench's libraries: sudo apt-get install libelf-dev "
            "libpfm4-dev libzydis-dev. If they are there, it was built for another release: "
            "install it from source."
        )
        return UsageError.exit_status
    except UnicodeEncodeError as error:
        text = ascii(error.object[error.start : error.end])
        console.error(f"{text} cannot be written in {error.encoding}. Set LC_ALL=C.UTF-8.")
        return UsageError.exit_status
    except KeyboardInterrupt:
        console.note("Interrupted.")
        return 128 + signal.SIGINT
    return status
