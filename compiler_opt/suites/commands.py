from compiler_opt.errors import UsageError
from compiler_opt.suites.builtin import BuiltinSuite


class CommandsSuite(BuiltinSuite):
    def check(self) -> None:
        raise UsageError("This suite is not available yet.")
