"""The options of a measurement, checked."""

import dataclasses
import re
from typing import Self

from pydantic import field_validator, model_validator

from compiler_opt.engines.choose import engine_choices
from compiler_opt.harnesses.base import Limits
from compiler_opt.model.options import USUAL_SIMULATION_BUDGET, Options
from compiler_opt.support.settings import Settings, one_of
from compiler_opt.support.threads import usable_cores


class Measurement(Options, Settings):
    @property
    def limits(self) -> Limits:
        given = {field.name: getattr(self, field.name) for field in dataclasses.fields(Limits)}
        return Limits(**{name: value for name, value in given.items() if value is not None})

    @property
    def cores(self) -> int:
        """For steady counts. An experiment's `jobs` limits them."""
        return usable_cores(getattr(self, "jobs", None))

    @property
    def seconds_to_simulate(self) -> float:
        return USUAL_SIMULATION_BUDGET if self.simulation_budget is None else self.simulation_budget

    @model_validator(mode="after")
    def _one_way_to_stop(self) -> Self:
        if self.repetitions and (self.precision or self.time_budget):
            raise ValueError("give either `repetitions`, or `precision` and `time_budget`.")
        return self

    @field_validator("engine")
    @classmethod
    def _known_engine(cls, engine: str) -> str:
        return one_of(engine, engine_choices(), "engine")

    @field_validator("isolation")
    @classmethod
    def _known_isolation(cls, isolation: str) -> str:
        return one_of(isolation, ("auto", "fork", "process", "none"), "isolation")

    @field_validator("filter")
    @classmethod
    def _valid_filter(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"'{pattern!s:.200}' is not a regular expression: {error}.") from None
        return pattern
