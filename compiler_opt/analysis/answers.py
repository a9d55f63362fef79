"""Whether two variants print and write the same in a case."""

from collections import Counter
from typing import NamedTuple

from compiler_opt.results.model import WITHOUT_TIMES, Executable


class Answers(NamedTuple):
    differ: bool
    other_files: list[str]  # Those whose content only one side writes.
    unchecked: bool  # Whether some part cannot be compared.


def compare_answers(base: Executable, name: str, exp: Executable, exp_name: str) -> Answers:
    same_output: bool | None = True
    if base.outputs and exp.outputs and name in base.outputs and exp_name in exp.outputs:
        same_output = _are_equal(base.outputs[name], exp.outputs[exp_name])
    files = (base.written or {}).get(name), (exp.written or {}).get(exp_name)
    if files[0] is None or files[1] is None:
        return Answers(same_output is False, [], same_output is None)
    a, b = ({each.file: each.digest for each in own or ()} for own in files)
    by_name = {file: _are_equal(a[file], b[file]) for file in a.keys() & b.keys()}
    # Two runs may call a file differently.
    rest = [{file: each for file, each in own.items() if file not in by_name} for own in (a, b)]
    digests = [Counter(each.partition(":")[0] for each in own.values() if each) for own in rest]
    other_files = [file for file, equal in by_name.items() if equal is False]
    if digests[0] != digests[1]:
        other_files += [file for own in rest for file, each in own.items() if each]
    unchecked = None in (same_output, *by_name.values(), *rest[0].values(), *rest[1].values())
    return Answers(same_output is False or bool(other_files), sorted(other_files), unchecked)


def _are_equal(a: str | None, b: str | None) -> bool | None:
    """None if that is not known."""
    if not a or not b or a.startswith(WITHOUT_TIMES) != b.startswith(WITHOUT_TIMES):
        return None
    (a, _, times_a), (b, _, times_b) = a.partition(":"), b.partition(":")
    # A number that is the same in all of a variant's runs may be a rounded time, or an answer.
    times = zip(times_a.split(","), times_b.split(","), strict=False)
    return None if a == b and any(x and y and x != y for x, y in times) else a == b
