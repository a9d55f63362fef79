"""Names the compilers behind results, where that is not plain from one config."""

from collections import defaultdict
from collections.abc import Mapping

from compiler_opt.support.console import some_of

_NAMED_VARIANTS = 5


def compiler_name(compiler: object) -> str:
    """Names a compiler with its hash, since two builds can have the same version and path."""
    if not compiler or not isinstance(compiler, dict):
        return "a compiler that was not recorded"
    digest = str(compiler.get("sha256"))[:12]
    path = f"{compiler['path']}, " if "path" in compiler else ""  # A browser's result has none.
    return f"{compiler.get('version')} ({path}sha256 {digest})"


def compiler_notes(compilers: Mapping[str, object], same_run: bool) -> list[str]:
    """Says which compiler built which variants, unless one run used just one."""
    variants = defaultdict(list)
    for name, compiler in compilers.items():
        variants[compiler_name(compiler)].append(name)
    if not any(compilers.values()) or (same_run and len(variants) == 1):
        return []
    return [
        f"{some_of(names, _NAMED_VARIANTS)}: built by {compiler}"
        for compiler, names in variants.items()
    ]
