"""Expands a variant's `sweep` into a variant for each combination of its values."""

import itertools
import json
import math
import re
from collections.abc import Iterator, Mapping

from compiler_opt.errors import did_you_mean
from compiler_opt.model.variant import MODEL_KEYS, Variant

MOST_VARIANTS = 1000
_LONGEST_NAME = 100
_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_FILLED_KEYS = ("compiler", *MODEL_KEYS)  # Placeholders are filled in these, and in the flags.


def expanded(variants: Mapping[str, Variant]) -> dict[str, Variant]:
    """Replaces each variant that sweeps by its combinations. A bad sweep raises ValueError."""
    count = sum(math.prod(map(len, variant.sweep.values())) for variant in variants.values())
    if count > MOST_VARIANTS:
        size = f"{count:,}" if count < 10**15 else "far too many"
        raise ValueError(
            f"these make {size} variants, and the limit is {MOST_VARIANTS:,}. Sweep fewer values."
        )
    result = {}
    for stem, swept in variants.items():
        for name, variant in _combinations(stem, swept) if swept.sweep else [(stem, swept)]:
            if name in result:
                raise ValueError(f"a sweep makes a second variant '{name}'. Rename one.")
            result[name] = variant
    return result


def _combinations(stem: str, variant: Variant) -> Iterator[tuple[str, Variant]]:
    texts = {key: text for key in _FILLED_KEYS if (text := getattr(variant, key))}
    _check(stem, variant, texts)
    sweep = variant.sweep
    points = [dict(zip(sweep, each, strict=True)) for each in itertools.product(*sweep.values())]
    for name, point in zip(_names(stem, points), points, strict=True):
        changes = {
            **{key: _filled(text, point) for key, text in texts.items()},
            "flags": [_filled(flag, point) for flag in variant.flags],
            "parameters": variant.parameters | point,
            "sweep": {},
        }
        yield name, variant.model_copy(update=changes)


def _check(stem: str, variant: Variant, texts: Mapping[str, str]) -> None:
    """Refuses a sweep that would measure one variant many times under different names."""
    used = {
        name for text in [*variant.flags, *texts.values()] for name in _PLACEHOLDER.findall(text)
    }
    has_policy = any(".py" in texts.get(key, "") for key in MODEL_KEYS)
    for name, values in variant.sweep.items():
        where = f"'{stem}' sweeps '{name}'"
        if not values:
            raise ValueError(f"{where} over no value. List some.")
        if len(set(map(_text, values))) < len(values):
            raise ValueError(f"{where} over one value twice. Remove it.")
        if any("\0" in _text(value) for value in values):
            raise ValueError(f"{where} over a NUL character. Remove it.")
        if name in variant.parameters:
            raise ValueError(f"{where}, which is also in its `parameters`. Keep one.")
        if name not in used and not has_policy:
            raise ValueError(
                f"{where}, but has no Python policy, and no flag with {{{name}}}."
                + did_you_mean(name, used)
            )
    for name in used - set(variant.sweep):
        if hint := did_you_mean(name, variant.sweep):
            raise ValueError(f"'{stem}' has {{{name}}}, which it does not sweep.{hint}")


def _names(stem: str, points: list[dict[str, object]]) -> list[str]:
    """Names variants as in exp-weight=2-depth=3, or by number if that cannot name their files."""
    pairs = ("-".join(f"{key}={_text(value)}" for key, value in each.items()) for each in points)
    names = [stem + "-" + re.sub(r"[^\w.+=-]", "_", own) for own in pairs]
    if len(set(names)) == len(names) and all(len(n.encode()) <= _LONGEST_NAME for n in names):
        return names
    return [f"{stem}-{number}" for number in range(1, len(points) + 1)]


def _filled(text: str, point: Mapping[str, object]) -> str:
    """Fills in the swept values. Other braces stay, as in -DORIGIN={0}."""
    return _PLACEHOLDER.sub(lambda found: _text(point.get(found[1], found[0])), text)


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)
