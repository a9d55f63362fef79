"""The kernels that ship with optbench."""

from pathlib import Path

from compiler_opt.errors import OptbenchError, UsageError
from compiler_opt.harnesses.program import Program
from compiler_opt.suites.base import BuildJob
from compiler_opt.suites.cmake.suite import CMakeSuite
from compiler_opt.suites.profiled import TrainedSuite

_PROJECT = CMakeSuite(source=Path(__file__).with_name("kernels"), targets=["kernels"])


class BuiltinSuite(TrainedSuite):
    kind: str = "builtin"

    def check(self) -> None:
        _PROJECT.check()

    def build(self, job: BuildJob) -> None:
        try:
            _PROJECT.build(job)
        except OptbenchError as error:
            if "benchmarkConfig.cmake" not in str(error):
                raise
            raise UsageError(
                "Google Benchmark is missing. Install it: sudo apt-get install libbenchmark-dev"
            ) from None

    def programs(self, directory: Path) -> list[Program]:
        return _PROJECT.programs(directory)
