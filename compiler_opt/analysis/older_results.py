"""What a result without `library_calls`, as of version 1, still shows about work in libraries.

Neither function looks at whether `external_calls` differ, which puts any case in doubt.
"""

from compiler_opt.results.model import NO_CALLS, Executable, Run
from compiler_opt.toolchain.arguments import before_code_generation


def have_the_same_ir(base: Run, exp: Run) -> bool:
    """Only one run is sure to have built the same sources, since no result has a digest of them."""

    def before_the_back_end(run: Run) -> object:
        flags = run.flags or []
        # What a response file held is not known, and a result must not have us read one.
        if not any(each.startswith("@") for each in flags):
            flags = before_code_generation(flags)
        return run.suite, run.revision, (run.compiler or {}).get("sha256"), flags

    inliners = {(each.inliner or {}).get("mode") or "default" for each in (base, exp)}
    is_known = bool(base.run and base.compiler) and base.run == exp.run and inliners == {"default"}
    return is_known and before_the_back_end(base) == before_the_back_end(exp)


def may_ask_other_work(
    base: Executable, exp: Executable, case: str, *, same_ir: bool, without_calls: bool
) -> bool:
    """`without_calls` says that `external_calls` is 0 on both sides."""
    if not (base.instrumented_sha256 and exp.instrumented_sha256):
        return False  # Its counts leave nothing out.
    if base.instrumented_sha256 == exp.instrumented_sha256:
        return False
    if base.code_sha256 and base.code_sha256 == exp.code_sha256:
        return False
    if same_ir and base.profile_sha256 == exp.profile_sha256:
        return False
    return not without_calls or not all(
        (each.library_calls or {}).get(case, NO_CALLS) == NO_CALLS for each in (base, exp)
    )
