"""The args.gn of a Chromium build."""

import re
from collections.abc import Sequence

from compiler_opt.errors import UsageError

_UNBUNDLED = '"//build/toolchain/linux/unbundle:default"'  # It takes CC and CXX from outside.
_DEFAULTS = {
    "is_official_build": "true",
    "is_debug": "false",
    "symbol_level": "0",
    "use_thin_lto": "false",
    "is_cfi": "false",
    "use_cfi_icall": "false",
    "use_cfi_cast": "false",
    "chrome_pgo_phase": "0",  # An official build would insist on downloaded profiles.
    # The plugins and the warnings belong to the clang that Chromium pins.
    "clang_use_chrome_plugins": "false",
    "treat_warnings_as_errors": "false",
    "host_toolchain": _UNBUNDLED,
}
# A cache or a remote machine knows nothing of what the launcher adds, and would return the objects
# of another variant. Only Ninja can be asked for its commands and whether it has work to do.
_FIXED = {
    "custom_toolchain": _UNBUNDLED,
    "cc_wrapper": '""',
    "use_remoteexec": "false",
    "use_siso": "false",
}
_ARGUMENT = re.compile(
    r'\s*([A-Za-z_]\w*)\s*=\s*(true|false|-?\d+|"(?:[^"\\\n]|\\.)*"|\[[^\[\]]*\])\s*', re.ASCII
)


def parse(arguments: Sequence[str]) -> dict[str, str]:
    """Reads gn args. Each text holds one name=value, or several as gn's --args does."""
    values: dict[str, str] = {}
    for text in arguments:
        if _ARGUMENT.sub("", text).strip():
            raise UsageError(
                f"Cannot read the gn arg '{text}'. Write name=true, name=3 or name=\"text\", and "
                "keep the double quotes from the shell: 'name=\"text\"'."
            )
        values.update(_ARGUMENT.findall(text))
    for name, needed in _FIXED.items():
        if values.get(name, needed) != needed:
            raise UsageError(
                f"Remove the gn arg {name}: the variant's compiler and advisor reach the build "
                f"only with {name}={needed}."
            )
    return values


def file_text(arguments: Sequence[str], dropped_flags: Sequence[str]) -> str:
    values = _DEFAULTS | _FIXED | parse(arguments)
    lines = [
        "# Written by optbench. Build through it: gn takes the compiler from the environment.",
        *(f"# Dropped from every command: {flag!r}" for flag in dropped_flags),
        *(f"{name} = {value}" for name, value in values.items()),
    ]
    return "\n".join(lines) + "\n"
