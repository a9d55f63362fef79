"""The lines of JSON that harnesses write, ours and those of other packages."""

import os

import pytest

from compiler_opt.errors import OptbenchError
from compiler_opt.harnesses.outcome import Reading, decode_line, encode_line
from compiler_opt.results.model import Failure

pytestmark = pytest.mark.quick


def test_a_line_is_a_failure_if_it_has_a_status():
    line = b'{"case": 2, "iterations": 1, "counts": {"letters": 4}, "own": true}'
    assert decode_line(line) == (2, Reading(iterations=1, counts={"letters": 4}))
    line = b'{"case": -1, "status": "crashed", "message": "SIGSEGV"}'
    assert decode_line(line) == (-1, Failure(status="crashed", message="SIGSEGV"))


def test_a_path_that_is_not_utf_8_survives():
    path = os.fsdecode(b"/caf\xe9")
    for outcome in (Reading(profile={path: [1, 2]}), Failure(status="failed", message=path)):
        assert decode_line(encode_line(0, outcome)) == (0, outcome)


@pytest.mark.parametrize(
    ("line", "problem"),
    [(b"{", "Expecting"), (b'{"counts": {}}', "case"), (b'{"case": 0, "counts": [1]}', "counts")],
)
def test_a_bad_line_is_quoted_with_what_is_wrong(line, problem):
    with pytest.raises(OptbenchError, match=f"no outcome.*{problem}") as raised:
        decode_line(line)
    assert str(raised.value).endswith(line.decode())
