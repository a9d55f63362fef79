"""The timing and checking code of the pages, in Node, against clocks and data that we control."""

import json
import subprocess

import pytest

from compiler_opt.suites.wasm import PAGES


def evaluate(module, script):
    source = f"""
        import * as m from {json.dumps((PAGES / module).as_uri())};
        const setClock = (value) => Object.defineProperty(performance, "now", {{ value }});
        {script}"""
    return json.loads(subprocess.check_output(["node", "--input-type=module", "-e", source]))


@pytest.mark.parametrize("step", [0.005, 0.1, 1, 16.7])
def test_a_coarse_clock_slow_first_calls_and_interruptions_do_not_move_the_time(step):
    script = f"""
        let [now, made, seed] = [0, 0, 1];
        const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
        setClock(() => Math.floor((now += 0.0002) / {step}) * {step});
        const batch = (count) => {{
          now += count * (made < 3000 ? 0.05 : 0.0123) + (random() < 0.25 ? 4 : 0);
          made += count;
        }};
        const warm = {{ warmup_iterations: 3000, warmup_time: 0 }};
        const settings = {{ ...warm, iterations: 5000, min_time: 0.05 }};
        const step = m.clockStep();
        console.log(JSON.stringify({{ step, ...m.timeCalls(batch, settings, step) }}));"""
    found = evaluate("timing.js", script)
    assert found["step"] == pytest.approx(step)
    assert found["time"] == pytest.approx(0.0123, rel=0.02)
    assert found["calls"] >= 5000


def test_exact_iterations_without_a_warm_up_still_outlast_a_coarse_clock():
    script = """
        let now = 0;
        setClock(() => Math.floor(now));
        const settings = { warmup_iterations: 0, warmup_time: 0, iterations: 1234567, exact: true };
        console.log(JSON.stringify(m.timeCalls((count) => (now += count * 7e-4), settings, 1)));"""
    assert evaluate("timing.js", script) == {
        "time": pytest.approx(7e-4, rel=0.02),
        "calls": 1234567,
    }


def test_floating_point_outputs_may_differ_only_within_their_tolerance():
    script = """
        const differs = (ours, native, tolerance) => {
          const { buffer } = Float64Array.from(ours);
          const outputs = [{ address: 0, size: buffer.byteLength, Type: Float64Array, tolerance }];
          const expected = new Uint8Array(Float64Array.from(native).buffer);
          return m.difference({ memory: { buffer }, outputs }, expected) !== null;
        };
        const near = [
          [[1 + 1e-10, 1e-17], [1, -1e-17], 1e-9],
          [[NaN, Infinity, 0], [NaN, Infinity, -0], 0],
        ];
        const far = [
          [[1 + 1e-8], [1], 1e-9],
          [[2e-30], [1e-30], 1e-9],
          [[NaN], [1], 1e-9],
          [[1], [NaN], 1e-9],
          [[1], [Infinity], 1e-9],
          [[Infinity, 2], [Infinity, 1], 1e-9],
          [[1], [1, 2], 1e-9],
        ];
        console.log(JSON.stringify([near, far].map((list) => list.map((a) => differs(...a)))));"""
    assert evaluate("answers.js", script) == [[False] * 2, [True] * 7]


def test_every_load_is_of_a_valid_module_that_no_cache_has_seen():
    script = """
        const empty = Uint8Array.of(0, 97, 115, 109, 1, 0, 0, 0);
        const copies = Array.from({ length: 200 }, () => m.unseen(empty));
        console.log(new Set(copies.filter(WebAssembly.validate).map(String)).size);"""
    assert evaluate("modules.js", script) == 200
