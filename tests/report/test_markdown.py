import html
import random
import re

import pytest
from compare_kit import compare_in_words
from markdown_it import MarkdownIt
from result_fixtures import EXACT, HOSTILE, failure, measured

pytestmark = pytest.mark.quick


OUR_TAGS = {"p", "strong", "code", "pre", "details", "summary"}
OUR_TAGS |= {"table", "thead", "tbody", "tr", "th", "td"}


def rendered(base, exp):
    page = MarkdownIt().enable(["table", "strikethrough"])
    return page.render(compare_in_words(base, exp).text("markdown"))


def test_it_opens_with_the_verdict_and_then_the_failures():
    base = measured({"a": [100], "b": [100], "c": [1]}, variant="greedy")
    exp = measured({"a": [121], "b": [100]}, variant="basic", failures=[failure("c")])
    lines = compare_in_words(base, exp).text("markdown").splitlines()
    assert lines[0] == (
        "Against `greedy`, `basic` executes **10% more** `loads` on average; "
        "**1 possible miscompile**."
    )
    assert lines[6] == "| `c in bench` | `basic` | `crashed` **possible miscompile** | `SIGSEGV` |"
    assert "| `a in bench` | `loads` | `100` | `121` | +21.00% |  |" in lines


def test_names_stay_text():
    chance = random.Random(1)
    names = HOSTILE + [f"{i}" + "".join(chance.choices("`|\\*_<>&[]( a", k=8)) for i in range(80)]
    base, exp = (measured({("", name): [value] for name in names}) for value in (1, 2))
    cells = re.findall(r"<tr>\n<td><code>(.*)</code></td>", rendered(base, exp))
    assert list(map(html.unescape, cells)) == ["loads", *names]


def test_no_other_text_of_the_users_becomes_markup():
    text = "\n```\n" + " ".join(HOSTILE)
    base = measured({text: [1], "gone" + text: [1]}, text, variant=text)
    method = EXACT | {"region": text, "unit": text}
    exp = measured({text: [2]}, text, method, failures=[failure(text, text, text)])
    assert set(re.findall(r"<(\w+)", rendered(base, exp))) <= OUR_TAGS


def test_the_worst_case_fits_a_comment_and_says_what_is_left_out():
    def result(side):
        names = [f"{'`|' * 100}é{i}" for i in range(300)]
        cases = {name: [2 + side * (-1) ** i] for i, name in enumerate(names)}
        cases |= {f"{side}{name}": [1] for name in names}
        failures = [failure(f"x{name}", name, name) for name in names]
        made = measured(cases, failures=failures, variant=names[side])
        for i, name in enumerate(names[:60]):
            made.context["optbench"]["counters"][name] = EXACT | {"region": f"{name}{side}"}
            made.benchmarks[0][name] = i
        return made

    text = compare_in_words(result(0), result(1)).text("markdown")
    assert 30_000 < len(text.encode()) < 60_000
    assert text.count("more, which `--format=html` shows") == 7
    assert "150 worse" in text
