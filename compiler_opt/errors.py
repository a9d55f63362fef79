"""The errors that a user is meant to read, and the exit status of each."""

import difflib
from collections.abc import Iterable


class OptbenchError(Exception):
    """A build, a case or a gate failed."""

    exit_status = 1


class UsageError(OptbenchError):
    """Bad usage or input. The message names the cause and the way out."""

    exit_status = 2


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence, with a leading space, that names the closest known word; or nothing."""
    spellings = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower(), spellings, n=1)
    return f" Did you mean '{spellings[close[0]]}'?" if close else ""
