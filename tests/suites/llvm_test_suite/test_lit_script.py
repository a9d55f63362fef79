import random
import shlex
from pathlib import Path

import pytest

from compiler_opt.errors import UsageError
from compiler_opt.harnesses.command_steps import Case, CommandStep
from compiler_opt.suites.llvm_test_suite.lit_script import read_script

pytestmark = pytest.mark.quick


def read(root: Path, text: str) -> Case:
    test_file = root / "dir" / "x.test"
    test_file.parent.mkdir(parents=True, exist_ok=True)
    test_file.write_text(text, encoding="utf-8")
    return read_script(test_file, root)


@pytest.mark.parametrize("name", ["build", "my build", "it's $5; 100%S *"])
def test_reads_a_microbenchmark_in_any_folder(tmp_path: Path, name: str) -> None:
    root = tmp_path / name
    script = read(root, "RUN: cd %S ; %S/x \nVERIFY: %b/fpcmp-target %S/x.ref %S/out.txt\n")
    assert script == Case(
        "x",
        prepare=(),
        run=(CommandStep((f"{root}/dir/x",), directory=root / "dir"),),
        verify=(
            CommandStep((f"{root}/tools/fpcmp-target", f"{root}/dir/x.ref", f"{root}/dir/out.txt")),
        ),
    )


def test_placeholders(tmp_path: Path) -> None:
    folder = tmp_path / "dir"
    assert read(tmp_path, "RUN: x %s %p %T %t --out=%o %%S 5%d").run[0].argv[1:] == (
        f"{folder}/x.test",
        f"{folder}",
        f"{folder}/Output",
        f"{folder}/Output/x.test.tmp",
        f"--out={folder}/Output/x.test.out",
        "%S",
        "5%d",
    )


def test_paths_are_absolute(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    assert read(Path(), "RUN: %S/x %b").run[0].argv == (f"{tmp_path}/dir/x", f"{tmp_path}/tools")


def test_environment_and_redirections(tmp_path: Path) -> None:
    assert read(tmp_path, "RUN: cd /a&& A=1 B='x y' C= p <in D=2 > /b/out 2>err").run == (
        CommandStep(
            argv=("p", "D=2"),
            directory=Path("/a"),
            environment=(("A", "1"), ("B", "x y"), ("C", "")),
            stdin=Path("/a/in"),
            stdout=Path("/b/out"),
            stderr=Path("/a/err"),
        ),
    )


def test_quoted_syntax_is_plain_text(tmp_path: Path) -> None:
    script = read(tmp_path, r"""RUN: p '|' ">" \; '*'.c "" a\ b "\$\"\n" '$x\' a#b~""")
    assert script.run[0].argv == ("p", "|", ">", ";", "*.c", "", "a b", '$"\\n', "$x\\", "a#b~")


def test_cd_lasts_until_its_section_ends(tmp_path: Path) -> None:
    script = read(tmp_path, "PREPARE: cd /p ; a\nRUN: b\nRUN: cd /r; c\nRUN: d\nRUN: cd s ; e")
    assert [step.directory for step in script.prepare] == [Path("/p")]
    assert [step.directory for step in script.run] == [None, Path("/r"), Path("/r"), Path("/r/s")]


def test_joins_continued_lines_and_skips_other_text(tmp_path: Path) -> None:
    script = read(tmp_path, "A remark\r\nRUN: a \\\r\nMETRIC: m: grep x | wc\r\nRUN: b\r\n")
    assert script == Case("x", (CommandStep(("a", "b")),))


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("a | b", "'|' needs a shell"),
        ("a|b", "'|' needs a shell"),
        ("a && b", "'&&' needs a shell"),
        ("cd x ; a ; b", "';' needs a shell"),
        ("a &", "'&' needs a shell"),
        ("a >> f", "'>>' needs a shell"),
        ("a 3> f", "'3>' needs a shell"),
        ("a 2>&1", "'2>&' needs a shell"),
        ("a > | b", "'|' needs a shell"),
        ("(a)", "'(' needs a shell"),
        ("a *.txt", "'*.txt' needs a shell"),
        ("a {b,c}", "'{b,c}' needs a shell"),
        ("a ~/f", "'~/f' needs a shell"),
        ("a $X", "'$X' needs a shell"),
        ('a "$X"', "'\"$X\"' needs a shell"),
        ("a `b`", "'`b`' needs a shell"),
        ("! a", "'!' needs a shell"),
        ("cd x", "'cd' needs a shell"),
        ("a b'c", "never closed"),
        ("a >", "No file name"),
        ("cd x ; A=1", "no program"),
        ("", "no program"),
        ("a \\", "none continues it"),
    ],
)
def test_refuses_a_bad_line_by_file_and_number(
    tmp_path: Path, command: str, complaint: str
) -> None:
    with pytest.raises(UsageError) as error:
        read(tmp_path, f"RUN: fine\nVERIFY: {command}\n")
    assert str(error.value).startswith(f"{tmp_path}/dir/x.test:2: ")
    assert complaint in str(error.value)


def test_refuses_a_script_that_runs_nothing(tmp_path: Path) -> None:
    with pytest.raises(UsageError, match=r"x\.test has no RUN: line"):
        read(tmp_path, "VERIFY: a\n")


def test_refuses_a_missing_file(tmp_path: Path) -> None:
    with pytest.raises(UsageError, match=r"Cannot read the test file .*gone\.test"):
        read_script(tmp_path / "gone.test", tmp_path)


def random_text(rng: random.Random, alphabet: str) -> str:
    return "".join(rng.choices(alphabet, k=rng.randrange(10)))


def test_any_quoted_step_reads_back(tmp_path: Path) -> None:
    rng = random.Random(1)

    def word() -> str:
        return random_text(rng, "abS2é \t'\"\\<>|&;()*?[]{}$`~#=%")

    def quote(text: object) -> str:
        return shlex.quote(str(text)).replace("%", "%%")

    for _ in range(300):
        argv = (f"/{word()}", *(word() for _ in range(rng.randrange(4))))
        directory, stdin, stdout = (Path(f"/{word()}") for _ in range(3))
        value = word()
        line = (
            f"RUN: cd {quote(directory)} ; V={quote(value)} {' '.join(map(quote, argv))}"
            f" < {quote(stdin)} > {quote(stdout)}"
        )
        assert read(tmp_path, line).run == (
            CommandStep(argv, directory, (("V", value),), stdin, stdout),
        )


def test_any_line_is_split_as_shlex_does_or_refused(tmp_path: Path) -> None:
    rng = random.Random(2)
    accepted = 0
    for _ in range(1000):
        command = "p " + random_text(rng, "aabb2   ''\"\"\\|;*=")
        try:
            script = read(tmp_path, f"RUN: {command}")
        except UsageError:
            continue
        assert list(script.run[0].argv) == shlex.split(command)
        accepted += 1
    assert accepted > 100
