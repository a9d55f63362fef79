"""Keeps each variant's results in the run's folder, numbered, with the policies that gave them."""

import contextlib
import re
from collections.abc import Mapping
from pathlib import Path

from compiler_opt.analysis.comparison import compare_results
from compiler_opt.errors import UsageError
from compiler_opt.model.variant import MODEL_KEYS, Variant
from compiler_opt.report.headline import headline
from compiler_opt.results.folders import history_files, history_folder
from compiler_opt.results.model import Result, Row
from compiler_opt.results.private import are_equal
from compiler_opt.results.read import read_result
from compiler_opt.results.sharing import with_private
from compiler_opt.support import console
from compiler_opt.support.files import make_private_folder, user_path, write_atomically

_MADE_WITH = ("compiler", "flags", "suite", "settings")


class History:
    def __init__(self, variant: Variant, base: Path, output: Path) -> None:
        """Must be made before the run, which replaces `output` while the user may edit on."""
        self._output, self._folder = output, history_folder(output)
        self._policies = {}
        for key in MODEL_KEYS:
            if script := re.fullmatch(r"(.+\.py)(?::\w+)?", getattr(variant, key) or ""):
                with contextlib.suppress(OSError):  # The run will say what is wrong with it.
                    self._policies[key] = user_path(script[1], base).read_bytes()
        # The first release kept no history, so the result that it left becomes number 1.
        if not self._latest() and (left := _read(output)) and _ours(left).get("complete"):
            self._keep("1.json", output.read_bytes())

    def add(self, result: Result) -> bool:
        """Keeps a result and says how it differs from the last. Gives False if it is the same."""
        number = self._latest()
        path = self._folder / f"{number}.json"
        if earlier := _read(path):
            before = with_private(_ours(earlier), self._output)
            changes = self._changes(number, before, _ours(result))
            values = _values(earlier.public()), _values(result.public())
            if not changes and are_equal(*values) is not False:
                return False
            said = [f"Since {path}, {_listed(changes)} changed." if changes else f"See {path}."]
            _ours(earlier)["variant"] = f"its run {number}"
            with contextlib.suppress(UsageError):  # They have no counter or case in common.
                said.insert(0, headline(compare_results(earlier, result))[0])
            console.note(" ".join(said))
        for key, text in self._policies.items():
            self._keep(f"{number + 1}.{key}.py", text)
        self._keep(f"{number + 1}.json", self._output.read_bytes())
        return True

    def _keep(self, name: str, content: bytes) -> None:
        make_private_folder(self._folder)  # It has copies of the user's policies.
        write_atomically(self._folder / name, content)

    def _latest(self) -> int:
        return max(history_files(self._output), default=0)

    def _changes(self, number: int, before: Row, now: Row) -> list[str]:
        changes = [key for key in _MADE_WITH if _differs(before.get(key), now.get(key))]
        for key in MODEL_KEYS:
            field = "advisor" if key == "model" else key
            kept = self._folder / f"{number}.{key}.py"
            edited = kept.exists() and kept.read_bytes() != self._policies.get(key)
            advisors = [{**(each.get(field) or {}), "decisions": None} for each in (before, now)]
            changes += [key] if edited or advisors[0] != advisors[1] else []
        return changes or (["code"] if _code(before) != _code(now) else [])


def add_to_histories(histories: Mapping[str, History], results: Mapping[str, Result]) -> None:
    if same := [name for name, result in results.items() if not histories[name].add(result)]:
        console.note(f"The same as in the previous run: {console.some_of(same, 5)}.")


def _read(path: Path) -> Result | None:
    with contextlib.suppress(UsageError):
        if path.is_file() and _ours(result := read_result(path)):
            return result
    return None


def _differs(before: object, now: object) -> bool:
    """A key that only one release of optbench records is no change of the user's."""
    if isinstance(before, list) and isinstance(now, list):
        return len(before) != len(now) or any(map(_differs, before, now))
    if isinstance(before, dict) and isinstance(now, dict):
        pairs = ((before[key], now[key]) for key in before.keys() & now.keys())
        return any(_differs(a, b) if isinstance(a, list) else a != b for a, b in pairs)
    return before != now


def _ours(result: Result) -> Row:
    return result.context.get("optbench") or {}


def _code(ours: Row) -> Row:
    executables = ours.get("executables") or {}
    return {name: each and each.get("code_sha256") for name, each in executables.items()}


def _values(result: Result) -> list[object]:
    return [result.failures, *({**row, "run": None} for row in result.benchmarks)]


def _listed(keys: list[str]) -> str:
    return f"its {', '.join(keys[:-1])} and {keys[-1]}" if len(keys) > 1 else f"its {keys[0]}"
