"""LLVM's interactive channel: two named pipes over which one clang call asks for decisions.

clang writes a JSON line with the features, {"context": FUNCTION} for each function, and for each
decision {"observation": N}, the raw tensors and a newline. It then reads one raw integer. Each
further source file starts over. See llvm/lib/Analysis/InteractiveModelRunner.cpp.
"""

import contextlib
import os
import select
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from compiler_opt.toolchain.advisors.features import AdviceError, Layout, Observation, numpy_type

CHANNEL_OPTION = "-regalloc-evict-interactive-channel-base"


class Channel:
    def __init__(self, base: Path, requests: int, replies: int) -> None:
        self.base = base
        self._requests = requests
        self._replies = replies
        self._pending = bytearray()
        self._poll = select.poll()

    def serve(self, decide: Callable[[Observation], int], until: int) -> int:
        """Answers until the descriptor `until` can be read, and returns how often."""
        self._poll.register(self._requests, select.POLLIN)
        self._poll.register(until, select.POLLIN)
        decisions = 0
        function = "(none yet)"
        layout, reply_type = Layout([]), numpy_type("int64_t").type  # Until the first header.
        try:
            while True:
                message = msgspec.json.decode(self._read_line())
                if "features" in message:
                    layout = Layout(message["features"])
                    reply_type = numpy_type(message["advice"]["type"]).type
                elif "context" in message:
                    function = message["context"]
                else:
                    column = decide(layout.decode(self._read_observation(layout.size)))
                    os.write(self._replies, reply_type(column).tobytes())
                    decisions += 1
        except EOFError:
            return decisions
        except AdviceError as error:
            raise AdviceError(f"In function '{function}', {error}") from None
        except (ValueError, LookupError, TypeError, msgspec.DecodeError) as error:
            raise AdviceError(
                f"In function '{function}', the compiler's request cannot be read: {error!r}"
            ) from None

    def _read_line(self) -> bytearray:
        while (end := self._pending.find(b"\n")) < 0:
            self._receive()
        line = self._pending[:end]
        del self._pending[: end + 1]
        return line

    def _read_observation(self, size: int) -> bytearray:
        while len(self._pending) <= size:
            self._receive()
        data, self._pending = self._pending, bytearray()
        # The compiler now waits for us. More data is another thread's, which could take the reply.
        if data[size:] != b"\n":
            raise AdviceError(
                "several threads of the compiler asked at once. A served link needs "
                "--thinlto-jobs=1 and --lto-partitions=1"
            )
        return data

    def _receive(self) -> None:
        if any(descriptor != self._requests for descriptor, _ in self._poll.poll()):
            raise EOFError
        self._pending += os.read(self._requests, 1 << 16)


@contextlib.contextmanager
def open_channel(parent: Path | None = None) -> Iterator[Channel]:
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="advisor-", dir=parent))
        base = Path(folder, "channel").absolute()
        ends = []
        for suffix in (".out", ".in"):
            os.mkfifo(base.with_suffix(suffix), 0o600)
            # Holding both ends, we neither wait for clang to open a pipe, which it may never do,
            # nor see it close between two source files.
            ends.append(os.open(base.with_suffix(suffix), os.O_RDWR))
            stack.callback(os.close, ends[-1])
        yield Channel(base, *ends)
