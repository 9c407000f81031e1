import os
import stat

import pytest

from strips_learn.errors import InputError
from strips_learn.formats.output import OutputFile, check_writable, write_atomically


@pytest.mark.parametrize("exists", [True, False])
def test_file_is_written_through_a_symbolic_link(tmp_path, exists):
    target, link = tmp_path / "target.txt", tmp_path / "link.txt"
    if exists:
        target.write_text("old")
    link.symlink_to(target.name)
    OutputFile(link).write("new")
    assert link.is_symlink() and target.read_text() == "new"
    assert sorted(tmp_path.iterdir()) == [link, target]


def test_directory_is_written_through_a_symbolic_link(tmp_path):
    (tmp_path / "target").mkdir()
    (tmp_path / "link").symlink_to("target")
    check_writable(tmp_path / "link", is_directory=True)
    OutputFile(tmp_path / "link" / "plan.txt").write("new")
    assert (tmp_path / "link").is_symlink() and (tmp_path / "target" / "plan.txt").read_text() == "new"


@pytest.mark.parametrize("name", ["pipe", "link"])
def test_named_pipe_is_refused_and_nothing_is_written(tmp_path, name):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "link").symlink_to("pipe")
    with pytest.raises(InputError, match=f"{name}: cannot write: it is a device or pipe"):
        write_atomically({tmp_path / "first.txt": "text", tmp_path / name: "text"})
    assert (tmp_path / "pipe").is_fifo()
    assert sorted(os.listdir(tmp_path)) == ["link", "pipe"]


@pytest.mark.parametrize("is_directory", [True, False])
@pytest.mark.parametrize("name", ["loop", "loop/inner", "file/inner", "n" * 300], ids=lambda name: name[:10])
def test_impossible_path_is_refused_before_any_work(tmp_path, name, is_directory):
    (tmp_path / "loop").symlink_to("loop")
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot write"):
        check_writable(tmp_path / name, is_directory=is_directory)


def test_replaced_file_keeps_its_permissions(tmp_path):
    path = tmp_path / "plan.txt"
    path.touch()
    path.chmod(0o640)
    OutputFile(path).write("new")
    assert stat.S_IMODE(path.stat().st_mode) == 0o640


def test_read_only_file_is_kept(tmp_path):
    path = tmp_path / "plan.txt"
    path.write_text("old")
    path.chmod(0o444)
    if os.access(path, os.W_OK):
        pytest.skip("this user may write any file")
    with pytest.raises(InputError, match="read-only"):
        OutputFile(path).write("new")
    assert path.read_text() == "old"
