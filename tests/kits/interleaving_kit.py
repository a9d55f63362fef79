"""Times one program as the variants a and b, and tells how their runs took turns."""

from compiler_opt.engines.choose import plan_passes
from compiler_opt.harnesses.program import Program
from compiler_opt.measuring.executables import BuiltVariant
from compiler_opt.measuring.sampling import sample
from compiler_opt.measuring.settings import Measurement
from compiler_opt.suites.build import Build


def timed(path, folder, *arguments, **settings):
    def variant(name):
        environment = {"VARIANT": name, "TRACE": f"{folder}/{name}", "BREAK": f"{folder}/break"}
        program = Program("p", path, path.parent, arguments, environment)
        return BuiltVariant({"variant": name}, {"plain": Build([program], {}, {})}, None)

    settings = {"repetitions": 3, "min_time": 0.01, **settings}
    passes = plan_passes(["time"], "auto", {})
    return sample(list(map(variant, "ab")), passes, Measurement(**settings))


def noted(folder):
    """Each variant has its own file, or they could not run together."""
    lines = [line for name in "ab" for line in (folder / name).read_text().split()]
    return "".join(line[-1] for line in sorted(lines))


def interleaved(result):
    return set(result.context["optbench"]["executables"]["p"].get("interleaved", ()))
