"""`optbench serve` gives out the files of its folder, and no others."""

import http.client
import json
import urllib.parse

import pytest
from wasm_kit import optbench, served

pytestmark = pytest.mark.quick


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    top = tmp_path_factory.mktemp("serve")
    (top / "secret.txt").write_text("secret")
    (top / "out-too").mkdir()
    (top / "out-too" / "secret.txt").write_text("secret")
    build = top / "out" / "builds" / "alias-plain"
    (build / ".optbench").mkdir(parents=True)
    (build / ".optbench" / "build.log").write_text("secret")
    context = {"variant": "my ü", "flags": ["-DX=<script>"]}
    (build / "kernels.json").write_text(json.dumps({"context": context}))
    (build / "index.html").write_text("the page")
    (build / "runtime.wasm").write_bytes(b"\0asm")
    links = {
        "builds/my ü-plain": "alias-plain",
        "file": "../secret.txt",
        "up": "..",
        "loop": "loop",
        "log": build / ".optbench/build.log",
    }
    for name, target in links.items():
        (top / "out" / name).symlink_to(target)
    return top / "out"


@pytest.fixture(scope="module")
def port(folder):
    with served(folder) as url:
        assert url.startswith("http://127.0.0.1:")
        yield urllib.parse.urlsplit(url).port


def get(port, path, method="GET", **headers):
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request(method, path, headers=headers)
    with connection.getresponse() as response:
        return response.status, response.read(), response.headers


def test_the_front_page_leads_to_each_variant(port):
    front = get(port, "/")[1].decode()
    assert 'href="builds/my%20%C3%BC-plain/index.html"' in front
    assert front.count("-DX=&lt;script&gt;") == 1
    assert get(port, "/builds/my%20%C3%BC-plain/?x=1")[1] == b"the page"


def test_a_module_is_never_cached(port):
    status, body, headers = get(port, "/builds/my%20%C3%BC-plain/runtime.wasm")
    assert (status, body) == (200, b"\0asm")
    assert (headers["Content-Type"], headers["Cache-Control"]) == ("application/wasm", "no-store")


@pytest.mark.parametrize(
    "path",
    [
        "/../secret.txt",
        "/%2e%2e/secret.txt",
        "/builds%2f..%2f..%2fsecret.txt",
        "/../out-too/secret.txt",
        "/{top}/secret.txt",
        "/%2f{top}/secret.txt",
        "/file",
        "/up/secret.txt",
        "/loop",
        "/log",
        "/builds/my%20%C3%BC-plain/.optbench/build.log",
        "/builds/",
        "/a%00b",
        "/" + "a" * 5000,
    ],
    ids=lambda path: path[:40],
)
def test_nothing_else_is_served(port, folder, path):
    assert get(port, path.format(top=urllib.parse.quote(str(folder.parent))))[0] == 404


@pytest.mark.parametrize(
    ("host", "status"),
    [("localhost:9", 200), ("LocalHost", 200), ("localhost.example", 403), ("example", 403)],
)
def test_only_loopback_names_are_answered(port, host, status):
    assert get(port, "/", Host=host)[0] == status


def test_it_takes_nothing_in(port):
    assert get(port, "/", method="POST")[0] == 501


def test_refusals_name_the_way_out(port, folder):
    for arguments, words in [
        ([folder, f"--port={port}"], "Give another --port"),
        ([folder, "--port=70000"], "no port 70000"),
        ([folder.parent], "has no wasm build"),
        ([folder / "none"], "is not a folder"),
    ]:
        done = optbench("serve", *arguments, timeout=120)
        assert done.returncode == 2 and words in done.stderr
