"""LLVM's learned heuristics, as data: how each is switched on, what it is told, what it replies."""

import dataclasses
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from compiler_opt.advisors.features import AdviceError, Features

Reply = int | float

_RELEASES = "https://github.com/google/ml-compiler-opt/releases/download"
# LLVM casts the float to `unsigned`, which is undefined beyond this.
HIGHEST_PRIORITY = float(np.nextafter(np.float32(2**32), np.float32(0)))


class Slot(NamedTuple):
    """Where LLVM's build takes a model. Paths start at the `llvm` folder."""

    cmake_option: str
    cpp_class: str
    mock_generator: str
    feature_lists: str  # A glob.


@dataclasses.dataclass(frozen=True, eq=False)
class Kind:
    key: str  # Names the model, in a variant and for `optbench with`.
    field: str  # Describes it in a result.
    title: str
    enable_option: str
    channel_option: str
    decision: str  # A trained model's output.
    check: Callable[[Features, Any], Reply]
    mock: Callable[[Features], Reply]  # The rule of LLVM's `autogenerate` model.
    mock_does: str
    # The replies that are worth trying, the likeliest to be good first.
    replies: Callable[[Features], Sequence[Reply]]
    asked_only: str  # Why it may never be asked.
    shifting: tuple[str, ...] = ()  # Features that change with every earlier decision.
    before_code_generation: bool = False
    release_url: str | None = None
    slot: Slot | None = None
    # Adds the heuristic's own choice to a served model's features.
    default_option: str | None = None
    selector_option: str | None = None  # Names one of the policies that a model combines.

    def served_options(self, llvm_major: int) -> list[str]:
        # LLVM 19 sends 0 as that choice, and overwrites callee_basic_block_count with it.
        works = self.default_option if llvm_major >= 22 else None
        return [self.enable_option, *filter(None, [works])]


def option_value(flags: Sequence[str], option: str) -> str | None:
    """The last value that a command gives one of LLVM's options, however it passes that on."""
    words = [word for flag in flags for word in flag.split(",") if word != "-mllvm"]
    values = re.findall(rf"(?:^|[\0=])-?{option}[=\0]([^\0]*)", "\0".join(words))
    return values[-1] if values else None


def _column(features: Features, reply: Any) -> int:
    """Checks an eviction reply. clang 19 takes a masked column silently, and 22 crashes."""
    mask = features["mask"].tolist()
    if isinstance(reply, bool) or not isinstance(reply, int):
        raise AdviceError(f"the reply {reply!r:.80} is not an integer")
    if not 0 <= reply < len(mask):
        raise AdviceError(f"the reply {reply} is out of range: columns are 0 to {len(mask) - 1}")
    if not mask[reply]:
        allowed = [index for index, unmasked in enumerate(mask) if unmasked]
        raise AdviceError(f"the reply {reply} is masked: the mask allows {allowed}")
    return reply


def _columns_by_cost(features: Features) -> list[int]:
    """Orders the columns much as the heuristic would: light ranges that break few hints first."""
    weights = np.where(features["use_def_density"] < 0, np.inf, features["use_def_density"])
    broken, last = features["nr_broken_hints"], len(weights) - 1

    def cost(column: int) -> tuple[bool, bool, float, float]:
        return weights[column] >= weights[last], column != last, broken[column], weights[column]

    return sorted(np.flatnonzero(features["mask"]).tolist(), key=cost)


def _yes_or_no(_: Features, reply: Any) -> int:
    if not isinstance(reply, int) or reply not in (0, 1):
        raise AdviceError(f"the reply {reply!r:.80} is neither True (or 1) nor False (or 0)")
    return int(reply)


def _priority(_: Features, reply: Any) -> float:
    if isinstance(reply, bool) or not isinstance(reply, int | float):
        raise AdviceError(f"the reply {reply!r:.80} is not a number")
    if not reply >= 0:
        raise AdviceError(
            f"the reply {reply} is no priority: LLVM takes it as an unsigned integer. To reverse "
            "an order, subtract from a large number"
        )
    return float(np.trunc(np.float32(min(reply, HIGHEST_PRIORITY))))


EVICTION = Kind(
    key="model",
    field="advisor",
    title="regalloc eviction",
    enable_option="-regalloc-enable-advisor=release",
    channel_option="-regalloc-evict-interactive-channel-base",
    decision="index_to_evict",
    check=_column,
    mock=lambda features: int(features["mask"].argmax()),
    mock_does="evicts the first candidate that it may",
    replies=_columns_by_cost,
    shifting=("progress",),
    asked_only="the greedy register allocator asks, in optimised code that is short of registers",
    release_url=f"{_RELEASES}/regalloc-evict-v1.1/model.zip",
    slot=Slot(
        "LLVM_RAEVICT_MODEL_PATH",
        "RegAllocEvictModel",
        "lib/Analysis/models/gen-regalloc-eviction-test-model.py",
        "lib/CodeGen/MLReg[Aa]llocEvictAdvisor.*",
    ),
)
INLINER = Kind(
    key="inliner",
    field="inliner",
    title="inlining",
    enable_option="-enable-ml-inliner=release",
    channel_option="-inliner-interactive-channel-base",
    decision="inlining_decision",
    check=_yes_or_no,
    mock=lambda _: 1,
    mock_does="inlines every call that it may",
    replies=lambda _: (0, 1),
    shifting=("node_count", "edge_count"),
    asked_only="an optimising pipeline asks, about calls of functions that it can see",
    before_code_generation=True,
    release_url=f"{_RELEASES}/inlining-Oz-v1.2/saved_model.zip",
    slot=Slot(
        "LLVM_INLINER_MODEL_PATH",
        "InlinerSizeModel",
        "lib/Analysis/models/gen-inline-oz-test-model.py",
        "include/llvm/Analysis/InlineModelFeatureMaps.h",
    ),
    default_option="-inliner-interactive-include-default",
    selector_option="-ml-inliner-model-selector",
)
# LLVM has no slot for it: MLRegAllocPriorityAdvisor.cpp always compiles NoopSavedModelImpl.
PRIORITY = Kind(
    key="priority",
    field="priority",
    title="regalloc priority",
    enable_option="-regalloc-enable-priority-advisor=release",
    channel_option="-regalloc-priority-interactive-channel-base",
    decision="priority",
    check=_priority,
    mock=lambda _: 0.0,
    mock_does="gives every live range the same priority",
    replies=lambda _: (HIGHEST_PRIORITY, 0.0),
    asked_only="the greedy register allocator asks, in optimised code",
)
KINDS = {kind.key: kind for kind in (EVICTION, INLINER, PRIORITY)}
