"""The C++ header for a set of inputs."""

import hashlib
import os
import re
from collections.abc import Mapping
from pathlib import Path

from compiler_opt.embed import spirv
from compiler_opt.embed.literals import string_literal, word_literal

_TEMPLATE = Path(__file__).with_name("header.h.in")


def render_header(inputs: Mapping[str, bytes]) -> bytes:
    """Writes the header for contents by name. A .spv file that is not SPIR-V gets no words."""
    arrays, entries = [], []
    digest = hashlib.sha256()
    for index, name in enumerate(sorted(inputs, key=os.fsencode)):
        content, raw_name = inputs[name], os.fsencode(name)
        digest.update(b"%s\0%d\0" % (raw_name, len(content)))
        digest.update(content)
        arrays += [b"alignas(8) inline constexpr char kBytes%d[] =\n" % index]
        arrays += [string_literal(content), b";\n"]
        words = b"{}"
        if spirv.has_suffix(name) and not spirv.problem(content):
            arrays += [b"inline constexpr char32_t kWords%d[] =\n" % index]
            arrays += [word_literal(spirv.words(content)), b";\n"]
            words = b"{kWords%d, %d}" % (index, len(content) // 4)
        fields = (index, _view(raw_name), index, len(content), words, _view(_label(raw_name)))
        arrays += [b"inline constexpr Input kInput%d = {%s, {kBytes%d, %d}, %s, %s};\n" % fields]
        entries.append(b"  &kInput%d,\n" % index)
    values = {
        b"digest": digest.hexdigest()[:16].encode(),
        b"arrays": b"".join(arrays),
        b"count": b"%d" % len(entries),
        b"entries": b"".join(entries),
    }
    return re.sub(rb"\$\{(\w+)\}", lambda field: values[field[1]], _TEMPLATE.read_bytes())


def _view(text: bytes) -> bytes:
    return b"{%s, %d}" % (string_literal(text), len(text))


def _label(name: bytes) -> bytes:
    """Makes a name printable.

    Google Benchmark lists one name a line, and copies names into JSON as they are.
    """
    text = name.decode(errors="backslashreplace").encode()
    return re.sub(rb"[\0-\x1f\x7f]", lambda control: b"\\x%02x" % ord(control[0]), text)
