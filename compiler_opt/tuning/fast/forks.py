"""Runs a user's function in a copy of this process, where it may crash or hang.

Copies also run side by side, and nothing has to be pickled on the way in.
"""

import ctypes
import gc
import os
import pickle
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

from compiler_opt.advisors import policy_process
from compiler_opt.advisors.policy_host import PR_SET_PDEATHSIG
from compiler_opt.errors import OptbenchError

_Result = TypeVar("_Result")
_LIBC = ctypes.CDLL(None)
_forking = threading.Lock()  # Or another thread's copy would hold this one's pipe open.


def impatient(policy: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps a policy so that a decision that takes too long ends the process."""

    def timed(features: object, /, **parameters: Any) -> Any:
        signal.alarm(policy_process.DECISION_SECONDS)
        try:
            return policy(features, **parameters)
        finally:
            signal.alarm(0)

    return timed


def in_fork(work: Callable[[], _Result]) -> _Result:
    with _forking, warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # Python warns of any other thread.
        _flush()
        reading, writing = os.pipe()
        if not (child := os.fork()):
            _work_and_exit(work, writing)
        os.close(writing)
    try:
        with os.fdopen(reading, "rb") as pipe:
            data = pipe.read()
    except BaseException:
        os.kill(child, signal.SIGKILL)
        raise
    finally:
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status == -signal.SIGALRM:
        seconds = policy_process.DECISION_SECONDS
        raise OptbenchError(f"The policy did not return within {seconds} s.")
    if status or not data:
        raise OptbenchError("The policy crashed, or ended its process.")
    result: _Result = pickle.loads(data)
    if isinstance(result, OptbenchError):
        raise result
    return result


def _work_and_exit(work: Callable[[], object], writing: int) -> NoReturn:
    try:
        _LIBC.prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        for number in (signal.SIGALRM, signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)
        gc.freeze()  # A collection would copy every page, and might finalise the parent's objects.
        try:
            result = work()
        except OptbenchError as error:
            result = error
        with os.fdopen(writing, "wb") as pipe:
            pickle.dump(result, pipe)
        _flush()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)


def _flush() -> None:
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.flush()
