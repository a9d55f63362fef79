"""The keys of the suites that can be built with a profile."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from pydantic import StrictBool, model_validator

from compiler_opt.suites.base import Suite
from compiler_opt.support.settings import UserPath
from compiler_opt.toolchain.arguments import before_code_generation


class ProfiledSuite(Suite):
    """It can take a profile that the user has."""

    profile: UserPath | None = None
    """An existing profile for [PGO](suites.md#pgo)."""


class TrainedSuite(ProfiledSuite):
    """It can also make its own."""

    pgo: StrictBool = False
    """Runs the cases first, and builds with their profile. See [PGO](suites.md#pgo)."""

    @model_validator(mode="before")
    @classmethod
    def _implied_pgo(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        given = {key.lower(): value for key, value in table.items()}
        if "pgo" not in given and (given.get("profile") or given.get("training")):
            return {**table, "pgo": not given.get("profile")}
        return table

    @model_validator(mode="after")
    def _one_profile(self) -> Self:
        if self.pgo and self.profile:
            raise ValueError("`pgo` makes a profile, and `profile` names one. Keep one.")
        return self

    @property
    def trains(self) -> bool:
        return self.pgo

    @property
    def adds_profile_flags(self) -> bool:
        return False

    def training_flags(self, flags: Sequence[str]) -> Sequence[str]:
        """Some passes run before the counters are added, so other -mllvm options may matter."""
        return before_code_generation(flags)

    def with_keys(self, own: Mapping[str, Any]) -> Self:
        """A variant that has one of `pgo` and `profile` takes neither from the suite."""
        neither = {"pgo": False, "profile": None} if {"pgo", "profile"} & own.keys() else {}
        return super().with_keys({**neither, **own})
