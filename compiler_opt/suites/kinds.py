"""Every suite, by the `kind` that a config gives."""

from compiler_opt.suites.base import Suite
from compiler_opt.suites.builtin import BuiltinSuite
from compiler_opt.suites.chromium.suite import ChromiumSuite
from compiler_opt.suites.cmake.suite import CMakeSuite
from compiler_opt.suites.commands import CommandsSuite
from compiler_opt.suites.corpus.suite import CorpusSuite
from compiler_opt.suites.llvm_test_suite.suite import LlvmTestSuite
from compiler_opt.suites.wasm.suite import WasmSuite
from compiler_opt.support.plugins import plugins

SUITES: dict[str, type[Suite]] = {
    "builtin": BuiltinSuite,
    "chromium": ChromiumSuite,
    "cmake": CMakeSuite,
    "llvm-test-suite": LlvmTestSuite,
    "wasm": WasmSuite,
    "corpus": CorpusSuite,
    "commands": CommandsSuite,
}


def suites() -> dict[str, type[Suite]]:
    return SUITES | plugins("suites")
