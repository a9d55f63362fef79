"""The way out of the failures that someone else's project commonly meets."""

import contextlib
import re
from collections.abc import Iterator

from compiler_opt.errors import OptbenchError

_APT = "Install it: sudo apt-get install"
_HINTS = {
    r"does not contain a CMakeLists\.txt file": (
        "If that folder is a git submodule, fetch it: git submodule update --init --recursive"
    ),
    r"Could NOT find benchmark|benchmarkConfig\.cmake|benchmark\.h\W+(file not found|No such)": (
        f"Google Benchmark is missing. {_APT} libbenchmark-dev"
    ),
    r"Could NOT find G(Test|Mock)|GTestConfig\.cmake|g(test|mock)\.h\W+(file not found|No such)": (
        f"GoogleTest is missing. {_APT} libgtest-dev libgmock-dev"
    ),
}


@contextlib.contextmanager
def with_hints() -> Iterator[None]:
    try:
        yield
    except OptbenchError as error:
        hints = [hint for sign, hint in _HINTS.items() if re.search(sign, str(error))]
        raise type(error)("\n".join([str(error), *hints])) from None
