import pytest

from compiler_opt.errors import UsageError
from compiler_opt.support.build_dirs import claim, empty_build_dir

pytestmark = pytest.mark.quick


def test_a_claimed_folder_can_be_claimed_again_and_emptied(tmp_path):
    build = tmp_path / "a b" / "build"
    claim(build)
    (build / "x.o").touch()
    claim(build)
    assert (build / ".optbench").is_dir()
    empty_build_dir(build)
    empty_build_dir(build)
    assert list(build.rglob("*")) == [build / ".optbench"]


@pytest.mark.parametrize("name", ["CMakeCache.txt", "args.gn"])
def test_a_plain_build_directory_is_emptied(tmp_path, name):
    (tmp_path / name).touch()
    empty_build_dir(tmp_path)
    assert list(tmp_path.iterdir()) == [tmp_path / ".optbench"]


@pytest.mark.parametrize("action", [claim, empty_build_dir])
@pytest.mark.parametrize(
    "names",
    [["notes.txt"], ["CMakeCache.txt", "CMakeLists.txt"], [".git", "args.gn"]],
)
def test_other_folders_are_left_alone(tmp_path, action, names):
    for name in names:
        (tmp_path / name).touch()
    with pytest.raises(UsageError, match="new or empty folder"):
        action(tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == names


def test_a_build_around_its_sources_is_kept(tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "CMakeCache.txt").write_text(f"CMAKE_HOME_DIRECTORY:INTERNAL={tmp_path}/src\n")
    with pytest.raises(UsageError, match="holds the source tree"):
        empty_build_dir(tmp_path)


def test_links_inside_are_not_followed_and_a_link_to_the_build_stays(tmp_path):
    claim(tmp_path / "real")
    (tmp_path / "source").mkdir()
    (tmp_path / "source" / "a.c").touch()
    (tmp_path / "real" / "source").symlink_to(tmp_path / "source")
    (tmp_path / "link").symlink_to(tmp_path / "real")
    empty_build_dir(tmp_path / "link")
    assert [entry.name for entry in (tmp_path / "link").iterdir()] == [".optbench"]
    assert (tmp_path / "source" / "a.c").exists()


def test_a_file_is_no_build_directory(tmp_path):
    (tmp_path / "file").touch()
    for path in (tmp_path / "file", tmp_path / "file" / "build"):
        with pytest.raises(UsageError, match="build directory"):
            claim(path)
