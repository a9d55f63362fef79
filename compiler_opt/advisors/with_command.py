"""`optbench with`: one compile, with policies served to it."""

import contextlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from compiler_opt.advisors.channel import AdvisorQuestion
from compiler_opt.advisors.command import run_served
from compiler_opt.advisors.features import AdviceError
from compiler_opt.advisors.kinds import Reply
from compiler_opt.advisors.models import resolve_models
from compiler_opt.advisors.server import Policies
from compiler_opt.errors import OptbenchError, UsageError
from compiler_opt.support import console
from compiler_opt.support.files import check_writable, user_path

_SIGNALLED = 128  # As a shell reports it.


def run_with(
    command: Sequence[str],
    specs: Mapping[str, str],
    parameters: Mapping[str, Any],
    record: str | None,
) -> int:
    """Runs the command, and gives its exit status.

    `specs` name the models, by their kinds' keys.
    """
    if not specs or not command:
        raise UsageError(
            f"Name {'a command' if specs else '--model, --inliner or --priority'}, as in: "
            "optbench with --model=policy.py -- clang -O2 -c a.c"
        )
    models = resolve_models(specs, Path(), parameters, command)
    with contextlib.ExitStack() as stack:
        policies = stack.enter_context(Policies(models.values()))
        if unused := sorted(parameters.keys() - policies.parameters):
            console.warn(f"No policy takes the parameter {', '.join(unused)}.")
        log = None
        if record is not None:
            check_writable(path := user_path(record))
            path.parent.mkdir(parents=True, exist_ok=True)
            log = stack.enter_context(path.open("w"))

        def answer(question: AdvisorQuestion) -> Reply:
            reply = policies.answer(question)
            if log:
                print(json.dumps({**question.describe(), "reply": reply}), file=log)
            return reply

        try:
            status, decisions = run_served(command, policies.kinds, answer)
        except AdviceError as error:
            raise OptbenchError(f"The model {models[error.key].name} failed. {error}") from None
    for key, model in models.items():
        if status == 0 and not decisions[key]:
            console.warn(f"{model.name} was never asked: only {model.kind.asked_only}.")
    return status if status >= 0 else _SIGNALLED - status
