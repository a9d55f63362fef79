"""What a Python policy does beside deciding stays away from the run."""

import dataclasses

import pytest
from build_kit import CLANGS

from compiler_opt.advisors import policy_process
from compiler_opt.advisors.models import resolve_model
from compiler_opt.errors import UsageError
from compiler_opt.toolchain.advisor_choice import choose_advisor

pytestmark = pytest.mark.newest


def try_out(folder, source):
    (folder / "p.py").write_text(source)
    choose_advisor(CLANGS[0], "release", resolve_model("p.py", folder))


def test_all_that_it_prints_goes_to_stderr(tmp_path, capfd):
    source = (
        "import ctypes, os\nprint('at import')\ndef policy(f):\n"
        "  print('print'); os.write(1, b'write'); ctypes.CDLL(None).puts(b'from C')\n"
        "  return f['mask'].argmax()"
    )
    try_out(tmp_path, source)
    said = capfd.readouterr()
    assert said.out == ""
    assert all(text in said.err for text in ("at import", "print", "write", "from C"))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("__import__('re').match('(a*)*b', 'a' * 99)", "did not return"),  # It holds the GIL.
        ("__import__('os')._exit(0)", "ended its process"),
    ],
)
def test_a_hang_or_a_crash_names_the_policy_and_the_function(tmp_path, monkeypatch, body, message):
    monkeypatch.setattr(policy_process, "DECISION_SECONDS", 1 if "re" in body else 60)
    with pytest.raises(UsageError, match=rf"p\.py:policy.*'optbench_probe'.*{message}"):
        try_out(tmp_path, f"def policy(f): {body}")


def test_a_policy_has_a_trial_in_every_run(tmp_path, capfd):
    (tmp_path / "p.py").write_text(
        "import rule\nprint('loaded')\ndef policy(f, weight): return rule.choose(f)"
    )
    (tmp_path / "rule.py").write_text("def choose(f): return f['mask'].argmax()")
    model = dataclasses.replace(resolve_model("p.py", tmp_path), parameters={"weight": 1, "x": 2})
    first, second = (choose_advisor(CLANGS[0], "release", model) for _ in range(2))
    assert first == second
    assert second.parameters == ("weight",)
    assert capfd.readouterr().err.count("loaded") == 2
    with pytest.raises(UsageError, match="never asks"):
        choose_advisor(CLANGS[0], "release", model, ["-mllvm", "-regalloc=basic"])
    (tmp_path / "rule.py").write_text("def choose(f): return 99")
    with pytest.raises(UsageError, match="failed a trial"):
        choose_advisor(CLANGS[0], "release", model)
