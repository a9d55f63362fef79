"""Whether two variants print and write the same in a case."""

from collections import Counter
from typing import NamedTuple

from compiler_opt.results.model import Executable, WrittenFile


class Answers(NamedTuple):
    differ: bool
    other_files: list[str]  # Those whose content only one side writes.
    unchecked: bool  # Whether some part differs from run to run, even with the fixed clock.


def compare_answers(base: Executable, name: str, exp: Executable, exp_name: str) -> Answers:
    outputs = _output(base, name), _output(exp, exp_name)
    files = (base.written or {}).get(name), (exp.written or {}).get(exp_name)
    other_output, unchecked = False, False
    if outputs[0] and outputs[1]:
        digest = _digest(outputs[0], outputs[1])
        other_output, unchecked = digest != _digest(outputs[1], outputs[0]), not digest
    if files[0] is None or files[1] is None:
        return Answers(other_output, [], unchecked)
    a, b = _digests(files[0], files[1]), _digests(files[1], files[0])
    unsteady = {file for file, digest in a + b if not digest}
    a, b = ([each for each in own if each[0] not in unsteady] for own in (a, b))
    # Two runs may call a file differently.
    alike = Counter(digest for _, digest in a) == Counter(digest for _, digest in b)
    other_files = [] if alike else sorted({file for file, _ in {*a} ^ {*b}})
    return Answers(other_output or not alike, other_files, unchecked or bool(unsteady))


def _output(entry: Executable, name: str) -> WrittenFile | None:
    usual, fixed = entry.outputs or {}, entry.outputs_at_fixed_clock or {}
    is_known = name in usual or name in fixed
    return WrittenFile("", usual.get(name), fixed.get(name)) if is_known else None


def _digests(own: list[WrittenFile], others: list[WrittenFile]) -> list[tuple[str, str | None]]:
    by_name = {each.file: each for each in others}
    return [(each.file, _digest(each, by_name.get(each.file, each))) for each in own]


def _digest(own: WrittenFile, other: WrittenFile) -> str | None:
    """Gives the best kind of digest that both have.

    With the usual clock, a rounded time may be the same in all of one variant's runs only.
    """
    if own.at_fixed_clock and other.at_fixed_clock:
        return own.at_fixed_clock
    return other.digest and own.digest
