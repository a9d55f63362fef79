"""LLVM's interactive channels: two named pipes over which one clang call asks an advisor.

clang writes a JSON line with the features, {"context": FUNCTION} for each function, and for each
decision {"observation": N}, the raw tensors and a newline. It then reads one raw number. Each
further source file starts over. See llvm/lib/Analysis/InteractiveModelRunner.cpp.
"""

import contextlib
import os
import select
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from compiler_opt.advisors.features import AdviceError, FeatureLayout, Observation, numpy_type
from compiler_opt.advisors.kinds import Kind, Reply


class AdvisorQuestion(NamedTuple):
    kind: Kind
    function: str  # The inliner names none.
    features: Observation

    def describe(self) -> dict[str, Any]:
        """Gives it as JSON can hold it: an unspillable range's infinite weight becomes finite."""
        features = {name: np.nan_to_num(each).tolist() for name, each in self.features.items()}
        return {"advisor": self.kind.key, "function": self.function or None, "features": features}


Answer = Callable[[AdvisorQuestion], Reply]


class Channel:
    def __init__(self, kind: Kind, base: Path, stack: contextlib.ExitStack) -> None:
        self.kind, self.base, self.decisions = kind, base, 0
        self.requests, self.replies = (_pipe(base.with_suffix(s), stack) for s in (".out", ".in"))
        self._pending = bytearray()
        self._function = ""
        # A header replaces both.
        self._layout, self._reply_type = FeatureLayout([]), numpy_type("int64_t").type

    def receive(self, answer: Answer) -> None:
        """Reads what the compiler has sent, and replies if a question is now complete."""
        self._pending += os.read(self.requests, 1 << 16)
        try:
            while (reply := self._take_message(answer)) == b"":
                pass
            if reply:
                os.write(self.replies, reply)
        except AdviceError as error:
            raise error.within(self._function, self.kind.key) from None
        except (ValueError, LookupError, TypeError, msgspec.DecodeError) as error:
            fault = AdviceError(f"the compiler's request cannot be read: {error!r}")
            raise fault.within(self._function, self.kind.key) from None

    def _take_message(self, answer: Answer) -> bytes | None:
        """Takes one message. Gives its reply, b"" if it needs none, or None if it is incomplete."""
        end = self._pending.find(b"\n") + 1
        if not end:
            return None
        message = msgspec.json.decode(self._pending[:end])
        if "features" in message:
            self._layout = FeatureLayout(message["features"])
            self._reply_type = numpy_type(message["advice"]["type"]).type
        elif "context" in message:
            self._function = message["context"]
        elif len(self._pending) <= end + self._layout.size:
            return None
        else:
            data, self._pending = self._pending[end:], bytearray()
            return self._reply(data, answer)
        del self._pending[:end]
        return b""

    def _reply(self, data: bytearray, answer: Answer) -> bytes:
        # The compiler now waits for us. More data is another thread's, which could take the reply.
        if data[self._layout.size :] != b"\n":
            raise AdviceError(
                "several threads of the compiler asked at once. A served link needs "
                "--thinlto-jobs=1 and --lto-partitions=1"
            )
        reply = answer(AdvisorQuestion(self.kind, self._function, self._layout.decode(data)))
        self.decisions += 1
        return bytes(self._reply_type(reply).tobytes())


class Channels:
    """Holds the channels of one compiler call, which asks one advisor at a time."""

    def __init__(self, channels: Iterable[Channel]) -> None:
        self._channels = {channel.requests: channel for channel in channels}
        self.bases = [each.base for each in self._channels.values()]

    @property
    def options(self) -> list[str]:
        """Gives LLVM's options that connect a compiler to these channels."""
        return [f"{each.kind.channel_option}={each.base}" for each in self._channels.values()]

    @property
    def decisions(self) -> dict[str, int]:
        """Counts the decisions so far, by the key of their kind."""
        return {each.kind.key: each.decisions for each in self._channels.values()}

    def serve(self, answer: Answer, until: int) -> dict[str, int]:
        """Answers until the descriptor `until` can be read, and gives the decisions."""
        poll = select.poll()
        for descriptor in [*self._channels, until]:
            poll.register(descriptor, select.POLLIN)
        while until not in (ready := [descriptor for descriptor, _ in poll.poll()]):
            for descriptor in ready:
                self._channels[descriptor].receive(answer)
        return self.decisions


@contextlib.contextmanager
def open_channels(kinds: Iterable[Kind], parent: Path | None = None) -> Iterator[Channels]:
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="advisor-", dir=parent))
        bases = {kind: Path(folder, f"{kind.key}-channel").absolute() for kind in kinds}
        yield Channels(Channel(kind, base, stack) for kind, base in bases.items())


def _pipe(path: Path, stack: contextlib.ExitStack) -> int:
    if not path.exists():  # A policy's process opens those that optbench has made.
        os.mkfifo(path, 0o600)
    # Holding both ends, we neither wait for clang to open a pipe, which it may never do, nor see
    # it close between two source files.
    descriptor = os.open(path, os.O_RDWR)
    stack.callback(os.close, descriptor)
    return descriptor
