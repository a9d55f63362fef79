"""Seeded C programs with every kind of control flow."""

import random


def random_program(seed, statements=12, rounds=50, functions=6):
    """Functions of loops, switches, computed gotos, carries and calls, and their checksum."""
    rng = random.Random(seed)

    def value():
        return rng.choice(
            [f"v{rng.randrange(20)}", f"v{rng.randrange(20)}", str(rng.randrange(99))]
        )

    def statement(function, depth):
        def body():
            return " ".join(statement(function, depth + 1) for _ in range(rng.randint(1, 3)))

        target, label = f"v{rng.randrange(20)}", f"l{rng.randrange(10**9)}"
        simple = [
            lambda: f"{target} += {value()} {rng.choice('+-*^|&')} {value()};",
            lambda: f"{target} ^= (u){value()} << ({value()} & 31);",
            lambda: f"{target} += ((unsigned __int128){value()} * {value()} + {value()}) >> 64;",
            lambda: f"{target} += {value()} < {value()} ? {value()} : shared++;",
            lambda: f"{target} += f{rng.randrange(function)}({value()});" if function else ";",
        ]
        nested = [
            lambda: f"if ({target} < {value()}) {{ {body()} }} else {{ {body()} }}",
            lambda: f"for (u i = {value()} % 4; i; --i) {{ {body()} }}",
            lambda: (
                f"switch ({target} % 7) {{"
                + " ".join(f"case {n}: {body()} break;" for n in range(5))
                + "}"
            ),
            lambda: (
                f"{{ static void* to[] = {{&&{label}a, &&{label}b}}; goto *to[{target} & 1];"
                f"{label}a: {body()} {label}b:; }}"
            ),
            lambda: f'asm goto(IF_ODD :: "r"({target}) : "cc" : {label});{body()} {label}:;',
        ]
        return rng.choice(simple[:4] if depth > 1 else simple + nested)()

    variables = ", ".join(f"v{n} = x * {2 * n + 3} + {n}" for n in range(20))
    checksum = " ^ ".join(f"v{n}" for n in range(20))
    definitions = [
        f"__attribute__((noinline)) u f{n}(u x) {{ u {variables};\n"
        + "\n".join(statement(n, 0) for _ in range(statements))
        + f"\nreturn {checksum}; }}"
        for n in range(functions)
    ]
    return "\n".join(
        [
            '#ifdef __aarch64__\n#define IF_ODD "tbnz %0, #0, %l1"',
            '#else\n#define IF_ODD "test{b $1, %b0| %b0, 1}; jnz %l1"\n#endif',
            "#include <stdio.h>\ntypedef unsigned long u; _Thread_local u shared;",
            *definitions,
            "int main(void) { u x = 1;",
            f"for (int i = 0; i < {rounds}; ++i) x += f{functions - 1}(x);",
            'printf("%lu", x); }',
        ]
    )
