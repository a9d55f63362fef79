"""Decides how a variant gets one kind of decision, and proves that it will."""

import contextlib
import dataclasses
import functools
import socket
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal, NamedTuple

import msgspec

from compiler_opt.advisors.channel import AdvisorQuestion, open_channels
from compiler_opt.advisors.command import for_clang
from compiler_opt.advisors.features import AdviceError
from compiler_opt.advisors.inputs import check_embeddable
from compiler_opt.advisors.kinds import EVICTION, Kind, Reply
from compiler_opt.advisors.models import Model, mock, warn_of_mock
from compiler_opt.advisors.server import Policies
from compiler_opt.cache import store
from compiler_opt.errors import UsageError
from compiler_opt.support import console
from compiler_opt.support.files import data_hash
from compiler_opt.support.process import Output
from compiler_opt.support.version import version
from compiler_opt.toolchain.installed import Toolchain, backend_flags
from compiler_opt.toolchain.llvm_build import embedded_inputs, embedded_model
from compiler_opt.toolchain.probe import compile_probe

_TRIAL_QUESTIONS = 100


@dataclasses.dataclass(frozen=True)
class Advisor:
    mode: Literal["default", "embedded", "served"]
    model: Model | None = None  # Also None for an embedded model that we know nothing of.
    # The flags that switch it on.
    flags: list[str] = dataclasses.field(default_factory=list, hash=False)
    parameters: tuple[str, ...] = ()  # The names of the parameters that its policy takes.

    @property
    def kind(self) -> Kind:
        return self.model.kind if self.model else EVICTION

    def describe(self) -> dict[str, Any]:
        return {
            "mode": self.mode,
            "model": self.model.name if self.model else None,
            "model_sha256": self.model.sha256 if self.model else None,
            "mock": bool(self.model and self.model.mock),
        }


class _Trial(NamedTuple):
    output: Output  # The probe's assembly.
    questions: list[AdvisorQuestion]


def choose_advisor(
    toolchain: Toolchain,
    advisor: Literal["default", "release"],
    model: Model | None,
    flags: Sequence[str] = (),
) -> Advisor:
    """Chooses the advisor for the model's kind of decision, or for eviction if there is no model.

    `flags` are the variant's own: they may pick an embedded model, or another allocator.
    """
    model = model and model.for_flags(flags)
    kind = model.kind if model else EVICTION
    built_in = embedded_model(toolchain, kind)
    is_built_in = bool(model and built_in and model.sha256 == built_in.sha256)
    if advisor == "default":
        if model and not is_built_in:
            console.warn(f"The model {model.name} is not used: that needs the advisor 'release'.")
        return Advisor("default")

    enable = for_clang([kind.enable_option])
    probe_flags = [*backend_flags(flags), *enable]
    # An error unless a model is embedded.
    probe = functools.cache(lambda: compile_probe(toolchain.cc, probe_flags))
    # Serving the mock shows which features are sent, whether a model is asked at all, and whether
    # the embedded one is the mock, which LLVM embeds when it is given TensorFlow and no model.
    as_mock = functools.cache(lambda: _served_compile(toolchain, kind, probe_flags))
    inputs = embedded_inputs(toolchain, kind) if is_built_in or not model else []
    if built_in and inputs and as_mock().questions:
        check_embeddable(model or built_in, inputs, as_mock().questions[0].features)
    if model and not (is_built_in and probe().ok):
        # LLVM prefers the channel to an embedded model; the trial fails if it ever does not.
        enable = for_clang(kind.served_options(toolchain.major))
        passed = _try_serving_once(toolchain, model, [*backend_flags(flags), *enable], probe)
        if passed.replaces_embedded:
            console.note(f"Serving {model.name} in place of the model that {toolchain.cc} embeds.")
        return Advisor("served", model, enable, passed.parameters)
    embedded = probe()
    if not embedded.ok:
        raise UsageError(
            f"The advisor 'release' needs a model: none is named, and {toolchain.cc} embeds none.\n"
            "Either name one, which is then served to this compiler (model = ..., or "
            "--model_path with --nocompile_llvm),\nor build LLVM with one embedded (model = ... "
            "with a [variants.NAME.llvm] table, or --model_path with --compile_llvm)."
        )

    if as_mock().output.ok and not as_mock().questions:
        raise _never_asked(toolchain, kind)
    known = model or built_in or (mock(kind) if as_mock().output == embedded else None)
    if known and known.mock and not model:
        warn_of_mock(kind)
    return Advisor("embedded", known, enable)


_Probe = Callable[[], Output]


class _Passed(msgspec.Struct):
    parameters: tuple[str, ...]  # The names of the parameters that the model takes.
    replaces_embedded: bool


def _try_serving_once(
    toolchain: Toolchain, model: Model, flags: list[str], embedded: _Probe
) -> _Passed:
    """A trial loads the model, so the cache has the trained ones that passed."""
    if model.is_python:
        return _try_serving(toolchain, model, flags, embedded)
    key = data_hash([version(), toolchain.sha256, flags, model.kind.key, model.sha256])
    with contextlib.suppress(msgspec.DecodeError):
        return msgspec.msgpack.decode(store.read("trials", key), type=_Passed)
    passed = _try_serving(toolchain, model, flags, embedded)
    store.write("trials", key, msgspec.msgpack.encode(passed))
    return passed


def _try_serving(toolchain: Toolchain, model: Model, flags: list[str], embedded: _Probe) -> _Passed:
    """The compiles are made while the model loads. It then gets some of their questions, twice."""
    try:
        with Policies([model], wait=False) as policies:
            trial, embeds = _served_compile(toolchain, model.kind, flags), embedded().ok
            policies.wait_until_loaded()
            some = trial.questions[:: 1 + len(trial.questions) // _TRIAL_QUESTIONS]
            first, second = ([_reply(policies, each) for each in some] for _ in range(2))
    except AdviceError as error:
        raise UsageError(f"The model {model.name} failed a trial compile. {error}") from None
    if not trial.output.ok:
        raise UsageError(
            f"{toolchain.cc} cannot be served a model. Use clang 19 or later, or build LLVM with "
            f"the model embedded. It says:\n{trial.output.text[:500].rstrip()}"
        )
    if not trial.questions:
        raise _never_asked(toolchain, model.kind)
    if first != second:
        raise UsageError(
            f"The model {model.name} answered the same questions in two ways, so its builds could "
            "not be repeated. Make it depend on the features alone: no state, no random numbers."
        )
    return _Passed(tuple(sorted(policies.parameters)), embeds)


def _reply(policies: Policies, question: AdvisorQuestion) -> Reply:
    try:
        return policies.answer(question)
    except AdviceError as error:
        raise error.within(question.function) from None


def _served_compile(toolchain: Toolchain, kind: Kind, flags: list[str]) -> _Trial:
    """Compiles the probe while serving it the mock, and keeps the questions that it asked."""
    questions: list[AdvisorQuestion] = []

    def answer(question: AdvisorQuestion) -> Reply:
        questions.append(question)
        return kind.mock(question.features)

    running, ended = socket.socketpair()
    with ended, open_channels([kind]) as channels, ThreadPoolExecutor() as pool:
        served = pool.submit(channels.serve, answer, until=ended.fileno())
        with running:
            output = compile_probe(toolchain.cc, [*flags, *for_clang(channels.options)])
        served.result()
    return _Trial(output, questions)


def _never_asked(toolchain: Toolchain, kind: Kind) -> UsageError:
    return UsageError(
        f"With these flags {toolchain.cc} never asks the model: only {kind.asked_only}. "
        "Remove the flag that prevents it, such as -regalloc=..., or the model."
    )
