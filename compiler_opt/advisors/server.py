"""Serves a variant's models to all the compiles of a parallel build.

For each clang call, the launcher connects and sends the output's path and a newline. We answer
with LLVM's options for the channels, each ending in a NUL, and a newline. When clang has exited,
the launcher shuts down its write side, and we close. Anything else that we send is a fault: the
launcher then kills clang.

If the folder OUTPUT.two-steps exists, we leave the call's transcript in it. With "?" before the
path, the launcher asks whether we would reply as in that transcript, and we send "yes" or "no".
"""

import contextlib
import socket
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Self

from compiler_opt.advisors import networks, policy_process
from compiler_opt.advisors.channel import AdvisorQuestion, Channels, open_channels
from compiler_opt.advisors.features import AdviceError
from compiler_opt.advisors.kinds import Reply
from compiler_opt.advisors.models import Model
from compiler_opt.advisors.policies import Policy, decide
from compiler_opt.advisors.transcripts import Recorder, Transcript
from compiler_opt.errors import OptbenchError
from compiler_opt.support.listener import Listener, read_line, send_line


@contextlib.contextmanager
def load_policy(model: Model, *, wait: bool = True) -> Iterator[Policy]:
    """Loads a model as a policy, which only one thread at a time may call."""
    model.check_unchanged()
    if model.script and model.function:
        with policy_process.started(model) as policy:
            if wait:
                policy.wait_until_loaded()
            yield policy
    elif call := model.call:
        yield lambda features: call(features.as_dict(), **model.parameters)
    # The .tflite file of a combined model has operators that LiteRT lacks.
    elif model.tflite and not (model.selector and model.saved_model):
        yield networks.LiteRtPolicy(model.tflite, model)
    elif model.saved_model:
        yield networks.SavedModelPolicy(model.saved_model, model)
    else:
        yield model.kind.mock


class Policies:
    """A context manager that keeps models loaded, one of a kind. Any thread may ask it."""

    def __init__(self, models: Iterable[Model], *, wait: bool = True) -> None:
        """Without `wait`, Python policies load in the background, as they may never be asked."""
        self._wait = wait
        self.models = {model.kind.key: model for model in models}
        self.kinds = [model.kind for model in self.models.values()]
        self._loaded: dict[str, Policy] = {}
        self._stack = contextlib.ExitStack()
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            for key, model in self.models.items():
                self._loaded[key] = stack.enter_context(load_policy(model, wait=self._wait))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def wait_until_loaded(self) -> None:
        with self._lock:
            for policy in self._loaded.values():
                if isinstance(policy, policy_process.PolicyProcess):
                    policy.wait_until_loaded()

    def answer(self, question: AdvisorQuestion) -> Reply:
        with self._lock:
            return decide(question.kind, self._loaded[question.kind.key], question.features)

    def serve(self, output: str, channels: Channels, until: int, records: bool) -> Transcript:
        """Answers as Channels.serve does.

        Unless it `records`, the transcript only has the counts.
        """
        if process := self._only_process:
            return process.serve(output, channels.bases[0], until, records)
        recorder = Recorder(self.answer, records)
        channels.serve(recorder, until)
        return recorder.transcript(self.models)

    def agree(self, output: str, transcript: Transcript) -> bool:
        if transcript.features.keys() != self.models.keys():
            return False
        self.wait_until_loaded()
        if process := self._only_process:
            return process.agrees(output, transcript)
        return transcript.agrees_with(self.answer)

    @property
    def _only_process(self) -> policy_process.PolicyProcess | None:
        match list(self._loaded.values()):
            case [policy_process.PolicyProcess() as process]:
                return process
        return None

    @property
    def seconds_elsewhere(self) -> float:
        """The CPU time that this thread's questions took in other processes."""
        return sum(getattr(each, "cpu_seconds", 0) for each in self._loaded.values())

    @property
    def parameters(self) -> set[str]:
        """Names the parameters that the Python policies take."""
        return {name for each in self._loaded.values() for name in getattr(each, "parameters", ())}


class AdvisorServer:
    """Serves a build. Leaving its context raises the first fault, even if the build ignored it."""

    def __init__(
        self,
        policies: Policies,
        work_dir: Path,
        on_served: Callable[[str, Transcript], None] | None = None,
    ) -> None:
        """`on_served` gets each output, with what a Python policy was asked for it."""
        self.decisions: dict[str, dict[str, int]] = {}  # By output file and kind's key.
        self.cpu_seconds: dict[str, float] = {}  # Spent serving, by output file.
        self._policies = policies
        self._work_dir = work_dir
        self._on_served = on_served
        self._loaded = contextlib.ExitStack()
        self._faults: list[str] = []
        self._state_lock = threading.Lock()

    def __enter__(self) -> Self:
        self._work_dir.mkdir(parents=True, exist_ok=True)
        self._loaded.enter_context(self._policies)
        self._listener = Listener(self._session)
        self.address = self._listener.address
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        faults = list(self._faults)
        # Without us clang would spin forever, so have its launcher kill it.
        self._listener.stop("The advisor stopped before this compile ended.")
        if self._listener.fault:
            faults.append(f"The advisor cannot take more compiles: {self._listener.fault}")
        self._loaded.close()
        # CMake takes a failed try_compile for a missing feature, and goes on.
        if faults and error_type is None:
            raise OptbenchError(faults[0])

    def agrees(self, output: str, transcript: Transcript) -> bool:
        """Whether the models give every reply of that earlier call, and so would make its code."""
        try:
            return self._policies.agree(output, transcript)
        except AdviceError as error:
            raise OptbenchError(self._blame(error, output)) from None

    def _blame(self, error: AdviceError, output: str) -> str:
        name = self._policies.models[error.key].name
        return f"The model {name} failed on {error.output or output}. {error}"

    def _session(self, connection: socket.socket) -> None:
        output, policies = "", self._policies
        # The pipes stay until a fault is sent, or clang could die of their loss unexplained.
        with contextlib.ExitStack() as stack:
            try:
                request = read_line(connection)
                if not (output := request.removeprefix("?")):
                    return
                policies.wait_until_loaded()
                if request == output:
                    channels = stack.enter_context(open_channels(policies.kinds, self._work_dir))
                    self._serve(connection, channels, output)
                else:
                    send_line(connection, "yes" if self._can_restore(output) else "no")
            except BaseException as error:  # Closing in silence would read as success.
                message = f"Serving {output} failed: {error!r}"
                if isinstance(error, AdviceError):
                    message = self._blame(error, output)
                elif isinstance(error, OptbenchError):
                    message = str(error)
                self._faults.append(message)
                send_line(connection, message)

    def _serve(self, connection: socket.socket, channels: Channels, output: str) -> None:
        file = transcript_file(output)
        keeps_transcript = file.parent.is_dir()
        send_line(connection, "".join(f"{option}\0" for option in channels.options))
        is_python = any(each.is_python for each in self._policies.models.values())
        records = keeps_transcript or bool(self._on_served and is_python)
        transcript = self._policies.serve(output, channels, connection.fileno(), records)
        if keeps_transcript:
            transcript.write(file)
        self._note_served(output, transcript)

    def _can_restore(self, output: str) -> bool:
        transcript = Transcript.read(transcript_file(output))
        if agree := self.agrees(output, transcript):
            self._note_served(output, transcript)
        return agree

    def _note_served(self, output: str, transcript: Transcript) -> None:
        seconds = time.thread_time() + self._policies.seconds_elsewhere
        with self._state_lock:
            self.decisions[output] = transcript.decisions
            self.cpu_seconds[output] = self.cpu_seconds.get(output, 0) + seconds
            if self._on_served:
                self._on_served(output, transcript)


def transcript_file(output: str) -> Path:
    return Path(f"{output}.two-steps", "transcript")
