import dataclasses
import functools
import http.server
import io
import shutil
import tarfile
import threading
import zipfile

import pytest

from compiler_opt.advisors.kinds import EVICTION
from compiler_opt.advisors.models import resolve_model
from compiler_opt.errors import OptbenchError, UsageError

pytestmark = pytest.mark.newest


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    folder = tmp_path / "my model"
    (folder / "variables").mkdir(parents=True)
    (folder / "saved_model.pb").write_text("graph")
    (folder / "variables" / "variables.index").write_text("weights")
    (folder / "model.tflite").write_text("....TFL3")
    return folder


@pytest.fixture
def site(tmp_path, monkeypatch):
    """The address of a local server for the files in tmp_path."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def send_header(self, keyword, value):
            cut = keyword == "Content-Length" and self.path.endswith("?cut")
            super().send_header(keyword, "99999" if cut else value)

    monkeypatch.setenv("no_proxy", "*")
    handler = functools.partial(Handler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def pack(folder, kind="zip"):
    return shutil.make_archive(str(folder.parent / "model"), kind, folder.parent, folder.name)


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_a_model_has_one_hash_packed_or_not(folder, kind):
    plain = resolve_model("my model", folder.parent)
    assert (plain.saved_model, plain.tflite) == (folder, folder / "model.tflite")
    (folder / "README").write_text("not part of the model")
    packed = resolve_model(pack(folder, kind))
    assert packed.sha256 == plain.sha256
    assert packed.tflite.read_text() == "....TFL3"


def test_new_weights_are_a_new_model(folder):
    before = resolve_model(str(folder))
    (folder / "variables" / "variables.index").write_text("retrained")
    assert resolve_model(str(folder)).sha256 != before.sha256
    with pytest.raises(OptbenchError, match="changed during the run"):
        before.check_unchanged()


def test_a_training_output_folder_gives_the_policy_that_does_not_explore(folder):
    output = folder.with_name("output")
    for name in ("saved_collect_policy", "saved_policy", "policy/100/saved_policy"):
        shutil.copytree(folder, output / name)
        (output / name / "model.tflite").write_text(f"....TFL3 {name}")
    model = resolve_model(str(output))
    assert model.saved_model == output / "saved_policy"
    assert resolve_model(pack(output)).sha256 == model.sha256
    assert resolve_model(str(output / "saved_policy")).sha256 == model.sha256


def test_single_files(folder, monkeypatch):
    monkeypatch.setenv("HOME", str(folder))
    (folder / "p.py").touch()
    assert resolve_model("~/model.tflite").saved_model is None
    default, other = resolve_model("~/p.py"), resolve_model("p.py:other", folder)
    assert (default.function, other.function) == ("policy", "other")
    assert default.sha256 != other.sha256


@pytest.mark.parametrize("spec", ["", "autogenerate"])
def test_the_mock_is_loud(spec, capsys):
    assert resolve_model(spec).mock
    assert "MOCK" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("downlod", "Did you mean 'download'"),
        ("nothing.py:f", "no model at"),
        ("my model/variables", "neither model.tflite nor"),
        ("my model/variables/variables.index", "is not a model"),
        (".", "several models"),
    ],
)
def test_what_is_no_model_is_refused(folder, spec, message):
    shutil.copytree(folder, folder.with_name("second"))
    with pytest.raises(UsageError, match=message):
        resolve_model(spec, folder.parent)


def test_a_download_is_cached(folder, site):
    pack(folder)
    kind = dataclasses.replace(EVICTION, release_url=f"{site}/model.zip")
    first = resolve_model("download", kind=kind)
    (folder.parent / "model.zip").unlink()
    assert resolve_model(f"{site}/model.zip", kind=kind) == first
    assert first.sha256 == resolve_model(str(folder)).sha256


@pytest.mark.parametrize(
    ("path", "message"),
    [("/", "is a web page"), ("/missing.zip", "Cannot download"), ("/model.zip?cut", "ended")],
)
def test_a_bad_download_is_refused_and_not_cached(folder, site, path, message):
    pack(folder)
    with pytest.raises(UsageError, match=message):
        resolve_model(site + path)
    assert list((folder.parent / "cache/optbench/downloads").iterdir()) == []


def test_an_archive_stays_in_its_folder(tmp_path):
    for member in ("../escaped", str(tmp_path / "escaped")):
        with zipfile.ZipFile(tmp_path / "bad.zip", "w") as archive:
            archive.writestr(member, "x")
        with pytest.raises(UsageError, match="outside its folder"):
            resolve_model("bad.zip", tmp_path)
    with tarfile.open(tmp_path / "bad.tar", "w") as archive:
        link = tarfile.TarInfo("out")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
        archive.addfile(link)
        archive.addfile(tarfile.TarInfo("out/escaped"), io.BytesIO())
    with pytest.raises(UsageError, match="is a link"):
        resolve_model("bad.tar", tmp_path)
    assert not list(tmp_path.rglob("escaped"))


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_a_truncated_archive_is_refused(folder, kind):
    archive = folder.parent / pack(folder, kind)
    archive.write_bytes(archive.read_bytes()[:-150])
    with pytest.raises(UsageError, match=archive.name):
        resolve_model(str(archive))
