"""Whether two variants print and write the same in a case."""

from collections import Counter
from typing import NamedTuple

from compiler_opt.results.model import WITHOUT_TIMES, Executable


class Answers(NamedTuple):
    differ: bool
    other_files: list[str]  # Those whose content only one side writes.
    unchecked: bool  # Whether some part differs from run to run, even without its times.


def compare_answers(base: Executable, name: str, exp: Executable, exp_name: str) -> Answers:
    other_output = unchecked = False
    if base.outputs and exp.outputs and name in base.outputs and exp_name in exp.outputs:
        outputs = base.outputs[name], exp.outputs[exp_name]
        unchecked = not _can_be_compared(*outputs)
        other_output = not unchecked and outputs[0] != outputs[1]
    a, b = (base.written or {}).get(name), (exp.written or {}).get(exp_name)
    if a is None or b is None:
        return Answers(other_output, [], unchecked)
    digests = {each.file: each.digest for each in b}
    unsteady = {each.file for each in b if not each.digest} | {
        each.file
        for each in a
        if not _can_be_compared(each.digest, digests.get(each.file, each.digest))
    }
    a, b = ([each for each in own if each.file not in unsteady] for own in (a, b))
    # Two runs may call a file differently.
    alike = Counter(each.digest for each in a) == Counter(each.digest for each in b)
    other_files = [] if alike else sorted({each.file for each in {*a} ^ {*b}})
    return Answers(other_output or not alike, other_files, unchecked or bool(unsteady))


def _can_be_compared(a: str | None, b: str | None) -> bool:
    return bool(a and b and a.startswith(WITHOUT_TIMES) == b.startswith(WITHOUT_TIMES))
