"""Names, instructions and loops."""

import random
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest

from compiler_opt.explaining.assembly import parse
from compiler_opt.explaining.functions import match_functions
from compiler_opt.explaining.loops import find_loops
from compiler_opt.report.explanation.side_by_side import amount, listing, listing_lines
from compiler_opt.results.profiles_format import Function, Module, SymbolOrigin, plain_name

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    ("symbol", "plain"),
    [
        ("_ZL1fv.llvm.1234567", "_ZL1fv"),
        ("helper.12", "helper"),
        ("helper.__uniq.99.llvm.7", "helper"),
        ("helper.llvm.7.cold", "helper.cold"),
        ("sha256", "sha256"),
        ("v1.2x", "v1.2x"),
    ],
)
def test_plain_names(symbol, plain):
    assert plain_name(symbol) == plain


@pytest.mark.parametrize(
    ("line", "text", "target", "flow"),
    [
        ("addl\t0x2eae(%rip), %r14d     # 0x401c <g>", "addl g(%rip), %r14d", None, "next"),
        ("leaq\t0xe4a(%rip), %rdi  # 0x2004 <x+0x4>", "leaq 0xe4a(%rip), %rdi", None, "next"),
        ("incl\t0x2(%rip)  # 0x40 <_ZN1a1bE.1>", "incl a::b.1(%rip)", None, "next"),
        ("cmpl\t$0x3e8, %eax     # imm = 0x3E8", "cmpl $0x3e8, %eax", None, "next"),
        ("callq\t0x11a0 <_Z1fi.llvm.12>", "callq f(int)", 0x11A0, "call"),
        ("callq\t0x1030 <_Z1fi@plt>", "callq f(int)@plt", 0x1030, "call"),
        ("jne\t0x1160 <f+0x20>", "jne f+0x20", 0x1160, "either"),
        ("notrack\t\tjmpq\t*%rax", "notrack jmpq *%rax", None, "jump"),
        ("retq", "retq", None, "stop"),
        ("mov\tw8, #0x1                // =1", "mov w8, #0x1", None, "next"),
        ("adrp\tx8, 0x20000 <f+0x10>", "adrp x8, 0x20000", None, "next"),
        ("tbnz\tw0, #0x1f, 0x7c <f+0x1c>", "tbnz w0, #0x1f, f+0x1c", 0x7C, "either"),
        ("b.ne\t0x7c <f+0x1c>", "b.ne f+0x1c", 0x7C, "either"),
        ("b\t0x60 <f>", "b f", 0x60, "jump"),
        ("blr\tx8", "blr x8", None, "call"),
        ("bic\tx0, x0, x1", "bic x0, x0, x1", None, "next"),
    ],
)
def test_instructions(line, text, target, flow):
    one = parse(0, line)
    assert (one.text + one.target_name, one.target) == (text, target)
    assert one.calls == (flow == "call")
    assert one.jumps == (flow in ("jump", "either"))
    assert one.falls_through == (flow not in ("jump", "stop"))


def test_nested_loops():
    graph = {0: [1], 1: [2], 2: [2, 3], 3: [1, 4], 4: []}
    assert find_loops(graph) == {0: [], 1: [1], 2: [1, 2], 3: [1], 4: []}


def test_a_node_is_in_a_loop_exactly_if_it_leads_to_itself():
    def reaches_itself(node):
        seen, pending = set(), list(graph[node])
        while pending:
            if (each := pending.pop()) not in seen:
                seen.add(each)
                pending += graph[each]
        return node in seen

    generator = random.Random(1)
    for _ in range(300):
        graph = {n: generator.sample(range(12), generator.randrange(3)) for n in range(12)}
        for node, headers in find_loops(graph).items():
            assert bool(headers) == reaches_itself(node)


def test_amounts():
    assert [*map(amount, (0, 1200, 0.5, -0.001, 10.004))] == ["0", "1,200", "0.5", "-0.001", "10"]


def test_a_long_block_is_folded_around_its_spill():
    def block(mnemonics):
        marks = {"movq": "spill"}
        code = [{"mnemonic": m, "text": m, "mark": marks.get(m), "source": None} for m in mnemonics]
        return {"label": "B1", "executions": 1, "loops": [], "weights": {}, "instructions": code}

    work = [f"op{n}" for n in range(200)]
    pair = {"base": block(work), "exp": block([*work[:150], "movq", *work[150:]])}
    shown = listing(pair | {"corresponding": True}, {"base": "a", "exp": "b"}, 40)
    lines = listing_lines(shown, 80)
    right = [line[-1][0].split() for line in lines[2:]]
    assert right == [
        ["...", "148", "more"],
        ["op148"],
        ["op149"],
        ["spill", "movq"],
        ["op150"],
        ["op151"],
        ["...", "47", "more"],
        ["op199"],
    ]


def side(root, *functions):
    """Counts with these (library, origin) functions, all called `f`."""
    modules = {path: Module(path + root, Path(root, path), Path()) for path, _ in functions}
    counts = {Function(modules[path], 0, "f", origin): Counter() for path, origin in functions}
    return SimpleNamespace(program=None, case=("app", "case"), functions=counts, total=list)


def matched(base, exp):
    rows = (match.describe() for match in match_functions(base, exp))
    return [(row["module"], row["file"], row["only_in"]) for row in rows]


def test_libraries_of_one_name_stay_apart():
    base = side(
        "/base", ("a/x.so", SymbolOrigin()), ("b/x.so", SymbolOrigin()), ("b/y.so", SymbolOrigin())
    )
    exp = side("/exp", ("b/x.so", SymbolOrigin()), ("b/y.so", SymbolOrigin()))
    assert matched(base, exp) == [("a/x.so", "", "base"), ("b/x.so", "", None), ("y.so", "", None)]


def test_a_namesake_that_was_inlined_does_not_shift_the_others():
    base = side(
        "/base", ("x.so", SymbolOrigin("a.c", 0, "ab")), ("x.so", SymbolOrigin("b.c", 0, "ab"))
    )
    exp = side("/exp", ("x.so", SymbolOrigin("b.c")))
    assert matched(base, exp) == [("x.so", "a.c", "base"), ("x.so", "b.c", None)]
