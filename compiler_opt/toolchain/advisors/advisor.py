"""Decides how a variant gets its eviction decisions, and proves that it will."""

import dataclasses
import socket
import threading
from collections.abc import Sequence
from typing import Any, Literal

from compiler_opt.errors import UsageError
from compiler_opt.support import console
from compiler_opt.support.process import Output
from compiler_opt.toolchain.advisors.channel import CHANNEL_OPTION, open_channel
from compiler_opt.toolchain.advisors.features import AdviceError, Observation
from compiler_opt.toolchain.advisors.models import MOCK, MOCK_WARNING, Model
from compiler_opt.toolchain.advisors.policies import Policy, decide, first_unmasked
from compiler_opt.toolchain.advisors.server import load_policy
from compiler_opt.toolchain.clang import Clang, backend_flags
from compiler_opt.toolchain.llvm_build import embedded_model
from compiler_opt.toolchain.probe import FUNCTION, compile_probe

_RELEASE = ("-mllvm", "-regalloc-enable-advisor=release")


@dataclasses.dataclass(frozen=True)
class Advisor:
    mode: Literal["default", "embedded", "served"]
    model: Model | None = None  # Also None for an embedded model that we know nothing of.

    @property
    def flags(self) -> list[str]:
        return [] if self.mode == "default" else list(_RELEASE)

    def describe(self) -> dict[str, Any]:
        return {
            "mode": self.mode,
            "model": self.model.name if self.model else None,
            "model_sha256": self.model.sha256 if self.model else None,
            "mock": bool(self.model and self.model.mock),
        }


def choose_advisor(
    clang: Clang,
    advisor: Literal["default", "release"],
    model: Model | None,
    flags: Sequence[str] = (),
) -> Advisor:
    """`flags` are the variant's own: they may pick an embedded model, or another allocator."""
    built_in = embedded_model(clang)
    is_built_in = bool(model and built_in and model.sha256 == built_in.sha256)
    if advisor == "default":
        if model and not is_built_in:
            console.warn(f"The model {model.name} is not used: that needs the advisor 'release'.")
        return Advisor("default")

    probe_flags = [*backend_flags(flags), *_RELEASE]
    embedded = compile_probe(clang.cc, probe_flags)  # An error unless a model is embedded.
    if model and not (embedded.ok and is_built_in):
        # LLVM prefers the channel to an embedded model; the trial fails if it ever does not.
        _try_serving(clang, model, probe_flags)
        if embedded.ok:
            console.note(f"Serving {model.name} in place of the model that {clang.cc} embeds.")
        return Advisor("served", model)
    if not embedded.ok:
        raise UsageError(
            f"The advisor 'release' needs a model: none is named, and {clang.cc} embeds none.\n"
            "Either name one, which is then served to this compiler (model = ..., or "
            "--model_path with --nocompile_llvm),\nor build LLVM with one embedded (model = ... "
            "with a [variants.NAME.llvm] table, or --model_path with --compile_llvm)."
        )

    # Serving the mock shows whether a model is asked at all, and whether the embedded one is the
    # mock, which LLVM embeds when it is given TensorFlow and no model.
    as_mock, asked = _served_compile(clang, first_unmasked, probe_flags)
    if as_mock.ok and not asked:
        raise _never_asked(clang)
    known = model or built_in or (MOCK if as_mock == embedded else None)
    if known and known.mock and not model:
        console.warn(MOCK_WARNING)
    return Advisor("embedded", known)


def _try_serving(clang: Clang, model: Model, flags: list[str]) -> None:
    try:
        with load_policy(model) as policy:
            (first, asked), (second, _) = (_served_compile(clang, policy, flags) for _ in range(2))
    except AdviceError as error:
        raise UsageError(f"The model {model.name} failed a trial compile. {error}") from None
    if not first.ok:
        raise UsageError(
            f"{clang.cc} cannot be served a model. Use clang 19 or later, or build LLVM with "
            f"the model embedded. It says:\n{first.text[:500].rstrip()}"
        )
    if not asked:
        raise _never_asked(clang)
    if first != second:
        raise UsageError(
            f"The model {model.name} compiled the same function in two ways, so its builds could "
            "not be repeated. Make it depend on the features alone: no state, no random numbers."
        )


def _served_compile(clang: Clang, policy: Policy, flags: list[str]) -> tuple[Output, int]:
    """The probe's assembly and the number of decisions."""
    faults: list[AdviceError] = []
    decisions: list[int] = []

    def answer(features: Observation) -> int:
        if not faults:
            try:
                return decide(policy, features)
            except AdviceError as error:
                faults.append(AdviceError(f"In function '{FUNCTION}', {error}"))
        return first_unmasked(features)  # No launcher is here to kill clang, so let it finish.

    def serve() -> None:
        try:
            decisions.append(channel.serve(answer, until=ended.fileno()))
        except AdviceError as error:
            faults.append(error)

    running, ended = socket.socketpair()
    with ended, open_channel() as channel:
        # A daemon, so that Ctrl-C need not wait for the policy.
        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        with running:
            output = compile_probe(clang.cc, [*flags, "-mllvm", f"{CHANNEL_OPTION}={channel.base}"])
        thread.join()
    if faults:
        raise faults[0]
    return output, sum(decisions)


def _never_asked(clang: Clang) -> UsageError:
    return UsageError(
        f"With these flags {clang.cc} never asks the model: only the greedy register allocator "
        "does. Remove -regalloc=..., or use the advisor 'default'."
    )
