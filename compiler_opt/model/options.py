"""How to measure. Each field is a config key, a flag of every command and a Python keyword."""

import typing
from collections.abc import Iterator, Mapping
from typing import Annotated, Any


class Option:
    """Describes a field without importing pydantic, which would slow every --help."""

    def __init__(
        self, metavar: str, about: str, bounds: Mapping[str, object] | None = None
    ) -> None:
        self.metavar, self.about, self._bounds = metavar, about, bounds or {}

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        schema = handler(source)
        schema.get("schema", schema).update(self._bounds)  # Inside `| None`, if it has that.
        return schema


USUAL_ITERATIONS = 100
USUAL_SIMULATION_BUDGET = 600

_STRICT = {"strict": True}
_COUNT = {**_STRICT, "gt": 0, "lt": 2**40}
_SECONDS = {**_STRICT, "gt": 0, "allow_inf_nan": False}


class Options:
    counters: Annotated[
        list[str] | None,
        Option(
            "A,B",
            "what to measure; default: instructions, loads, stores, spills, reloads and time, "
            "where they work",
            {"min_length": 1},
        ),
    ] = None
    engine: Annotated[
        str,
        Option(
            "NAME",
            "the engine for the counters that several engines have: auto, exact, perf or valgrind",
        ),
    ] = "auto"
    filter: Annotated[
        str | None, Option("REGEX", "measure only the cases whose name has a match")
    ] = None
    repetitions: Annotated[
        int | None,
        Option(
            "N",
            "a fixed number of samples for each case; default: 2 for steady counts, 3 for "
            "compile_time, and else by precision, or 10 with one variant",
            _COUNT,
        ),
    ] = None
    iterations: Annotated[
        int | None,
        Option(
            "N",
            "the iterations of a benchmark's counted loop; default: as many as about 10^8 "
            "instructions allow",
            _COUNT,
        ),
    ] = None
    min_time: Annotated[
        float,
        Option(
            "S",
            "the seconds for which a sample of a benchmark is timed; a run ten times as long "
            "looks for rare work",
            _SECONDS,
        ),
    ] = 0.05
    timeout: Annotated[
        float, Option("S", "the seconds after which a case is stopped", _SECONDS)
    ] = 600
    num_threads: Annotated[
        int, Option("N", "how many GoogleTest tests run side by side", {**_COUNT, "le": 1024})
    ] = 1
    isolation: Annotated[
        str, Option("HOW", "how GoogleTest tests are kept apart: auto, fork, process or none")
    ] = "auto"
    precision: Annotated[
        float | None,
        Option(
            "PCT",
            "sample each case until its interval is within PCT percent; default: 0.5 with "
            "several variants, unless you give a time_budget",
            {**_SECONDS, "le": 100},
        ),
    ] = None
    time_budget: Annotated[
        float | None,
        Option(
            "S",
            "take noisy samples for about S seconds at most; default: 30 with several variants, "
            "unless you give a precision",
            _SECONDS,
        ),
    ] = None
    simulation_budget: Annotated[
        float | None,
        Option(
            "S",
            "the most CPU seconds to spend on counting work in libraries; default: "
            f"{USUAL_SIMULATION_BUDGET}, but 0 in the classic scripts and the scorer",
            {**_STRICT, "ge": 0, "allow_inf_nan": False},
        ),
    ] = None
    warmup: Annotated[
        int | None,
        Option(
            "N",
            "unrecorded runs before noisy samples; default: 1, or 0 with one repetition",
            {**_STRICT, "ge": 0, "le": 1000},
        ),
    ] = None
    layouts: Annotated[
        int | None, Option("N", "the most layouts to time; 1 times the binary as linked", _COUNT)
    ] = None
    pin: Annotated[bool, Option("", "pin noisy samples to one CPU", _STRICT)] = True
    measure_same_code: Annotated[
        bool,
        Option("", "measure an executable even if an earlier variant has the same code", _STRICT),
    ] = False


OPTIONS = tuple(Options.__annotations__)


def described() -> Iterator[tuple[str, type, str, str]]:
    """Each option's name, type, placeholder and help."""
    for name, annotation in Options.__annotations__.items():
        kind, option = typing.get_args(annotation)
        kind = next(iter(typing.get_args(kind)), kind)
        default = getattr(Options, name)
        about = (
            option.about
            if default is None or kind is bool
            else f"{option.about}; default: {default}"
        )
        yield name, typing.get_origin(kind) or kind, option.metavar, about
