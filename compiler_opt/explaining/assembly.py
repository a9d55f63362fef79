"""Reads an instruction as llvm-objdump prints it, for x86-64 and AArch64."""

import re
from typing import NamedTuple

from compiler_opt.explaining.functions import demangled
from compiler_opt.results.profiles_format import plain_name

_REFERENCE = re.compile(r"0x([0-9a-f]+) <(.*?)(\+0x[0-9a-f]+)?>$")
_COMMENT = re.compile(r"\s+(?:#|//) ")
_DISPLACEMENT = re.compile(r"-?(?:0x[0-9a-f]+)?\(%rip\)")
_PREFIXES = re.compile(r"^(?:(?:notrack|bnd|rep|repne|lock|data16|cs|ds|addr32)\s+)+")

_CALL = re.compile(r"call[lq]?|bl|blr\w*")
_JUMP = re.compile(r"jmp[lq]?|b|br(?:a[ab]z?)?")
_CONDITIONAL = re.compile(r"j\w+|loop\w*|bc?\.\w+|[ct]bn?z")
_STOP = re.compile(r"ret\w*|ud[12]\w*|int3|hlt|brk|udf")
# What a register allocator adds and removes.
_MOVE = re.compile(r"v?mov\w*|fmov|push\w*|pop\w*|ld(?:u?r|p)\w*|st(?:u?r|p)\w*|nop\w*")


class Instruction(NamedTuple):
    address: int
    mnemonic: str
    text: str  # It leaves out the target, if there is one.
    target: int | None = None  # Where a direct branch or call leads.
    target_name: str = ""

    @property
    def calls(self) -> bool:
        return bool(_CALL.fullmatch(self.mnemonic))

    @property
    def jumps(self) -> bool:
        return bool(_JUMP.fullmatch(self.mnemonic) or _CONDITIONAL.fullmatch(self.mnemonic))

    @property
    def falls_through(self) -> bool:
        return not (_JUMP.fullmatch(self.mnemonic) or _STOP.fullmatch(self.mnemonic))

    @property
    def moves(self) -> bool:
        return bool(_MOVE.fullmatch(self.mnemonic))


def parse(address: int, line: str) -> Instruction:
    code, *comment = _COMMENT.split(line.strip(), maxsplit=1)
    code = " ".join(code.split())
    mnemonic = _PREFIXES.sub("", code).partition(" ")[0]
    plain = Instruction(address, mnemonic, code)
    if reference := _REFERENCE.search(code):
        before = code[: reference.start()]
        if plain.calls or plain.jumps:
            name = _name(reference[2]) + (reference[3] or "")
            return Instruction(address, mnemonic, before, int(reference[1], 16), name)
        return Instruction(address, mnemonic, f"{before}0x{reference[1]}")
    # With an offset it is merely the nearest symbol, such as the one before a constant pool.
    if comment and (reference := _REFERENCE.match(comment[0])) and not reference[3]:
        # The suffix stays: `totals.1` is one element of an array that was split up.
        symbol, dot, suffix = reference[2].partition(".")
        name = demangled(symbol) + dot + suffix
        return Instruction(address, mnemonic, _DISPLACEMENT.sub(lambda _: f"{name}(%rip)", code))
    return plain


def _name(symbol: str) -> str:
    name, at, suffix = symbol.partition("@")
    return demangled(plain_name(name)) + at + suffix
