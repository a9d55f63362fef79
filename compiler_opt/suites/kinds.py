"""Every suite, by the `kind` that a config gives."""

from compiler_opt.suites.base import Suite
from compiler_opt.suites.builtin import BuiltinSuite
from compiler_opt.suites.chromium import ChromiumSuite
from compiler_opt.suites.cmake import CMakeSuite
from compiler_opt.suites.llvm_test_suite import LlvmTestSuite

SUITES: dict[str, type[Suite]] = {
    "builtin": BuiltinSuite,
    "chromium": ChromiumSuite,
    "cmake": CMakeSuite,
    "llvm-test-suite": LlvmTestSuite,
}
