import errno
import os
from pathlib import Path

import pytest
from graphcore.io import gfile as io_gfile

from graphcore import errors, gfile
from graphcore.compat.strings import as_bytes, as_str, as_str_any


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/.hidden").touch()
    (tmp_path / "lines").write_bytes(b"one\r\ncaf\xc3\xa9")


def test_reading():
    assert gfile.GFile("lines").read() == "one\r\ncafé"
    assert gfile.GFile("lines").readlines() == ["one\n", "café"]
    with gfile.FastGFile("lines", "rb") as file:
        assert file.readline() == b"one\r\n"
        file.seek(-2, 2)
        assert (file.tell(), file.read(), file.size()) == (8, b"\xc3\xa9", 10)


def test_writing_takes_text_and_bytes():
    with gfile.Open("new", "wb") as file:
        file.write("é")
    gfile.GFile("new", "a").write(b"!")
    assert gfile.GFile("new").read() == "é!"
    gfile.GFile("new", "w").close()
    assert gfile.Stat("new").length == 0


@pytest.mark.parametrize(
    ("mode", "kept"), [("r+", ""), ("w+", ""), ("a+", "one\r\ncafé")], ids=["r+", "w+", "a+"]
)
def test_seek_moves_reading_but_not_writing(mode, kept):
    with gfile.GFile("lines", mode) as file:
        assert file.read(3) == "one"
        file.seek(0)
        file.write("x")
        file.seek(0)
        file.write("y")
        assert (file.tell(), file.read()) == (0, kept + "xy")
    assert gfile.GFile("lines").read() == kept + "xy"


def test_a_file_is_rewritten_line_by_line():
    gfile.GFile("long", "w").write("line\n" * 200_000)
    with gfile.GFile("long", "r+") as file:
        for line in file:
            file.write(line.upper())
    assert gfile.GFile("long").read() == "LINE\n" * 200_000


def test_a_closed_file_starts_over():
    with gfile.GFile("lines", "r+") as file:
        file.read(2)
        with pytest.raises(TypeError):
            file.write(1)
    assert file.read() == "one\r\ncafé"
    with gfile.GFile("new", "w+") as file:
        file.write("a")
    assert file.read() == "a"
    file.close()
    assert file.read() == "a"


def test_folders():
    gfile.MakeDirs("a/b")
    gfile.Copy("lines", "a/b/copy")
    gfile.Rename("a/b/copy", "a/moved")
    assert list(gfile.Walk("a")) == [("a", ["b"], ["moved"]), ("a/b", [], [])]
    assert gfile.Glob(["folder/*", "a/[^b]*"]) == ["folder/.hidden", "a/moved"]
    gfile.DeleteRecursively("a")
    assert sorted(gfile.ListDirectory(".")) == ["folder", "lines"]


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: io_gfile.GFile("absent").read(), errors.NotFoundError, "absent"),
        (lambda: io_gfile.GFile("folder").read(), errors.FailedPreconditionError, "folder"),
        (lambda: io_gfile.GFile("lines").write("x"), errors.PermissionDeniedError, "not for writing"),
        (lambda: io_gfile.GFile("lines", "x"), errors.InvalidArgumentError, "mode 'x'"),
        (lambda: io_gfile.GFile("lines").seek(11), errors.OutOfRangeError, "10 bytes"),
        (lambda: io_gfile.GFile("lines").seek(-11, 2), errors.InvalidArgumentError, "before the start"),
        (lambda: io_gfile.copy("lines", "folder"), errors.AlreadyExistsError, "overwrite=True"),
        (lambda: io_gfile.makedirs("lines"), errors.FailedPreconditionError, "no directory"),
        (lambda: io_gfile.exists("other://a"), errors.UnimplementedError, "only local files"),
    ],
)
def test_failures(call, error, cause):
    with pytest.raises(error, match=cause):
        call()


def test_strings():
    assert (as_bytes("é"), as_str(b"\xc3\xa9"), as_str_any(1)) == (b"\xc3\xa9", "é", "1")
    with pytest.raises(TypeError, match="the int 1"):
        as_bytes(1)


def test_lines_of_any_length_mix_with_other_reads(tmp_path):
    lines = [f"{'é' * length}\n" for length in (0, 1, 4095, 4096, 100_000, 3)]
    (tmp_path / "lines").write_bytes("".join([*lines, "last\r"]).encode())
    file = gfile.GFile(tmp_path / "lines")
    assert [next(file) for _ in range(5)] == lines[:5]
    assert file.tell() == len("".join(lines[:5]).encode())
    assert (file.read(2), file.readline(), list(file)) == ("é", "éé\n", ["last"])
    file.seek(1)
    assert file.readline() == lines[1]
    file.close()
    assert file.readlines() == [*lines, "last"]


@pytest.mark.skipif(os.name != "posix", reason="needs permissions, and backslashes that are no separators")
def test_a_copy_keeps_permissions_and_a_pattern_has_escapes(tmp_path):
    (tmp_path / "key").touch(0o600)
    io_gfile.copy(tmp_path / "key", tmp_path / "key[1]")
    assert (tmp_path / "key[1]").stat().st_mode & 0o777 == 0o600
    assert io_gfile.glob(f"{tmp_path}/*\\[1\\]") == [f"{tmp_path}/key[1]"]


def test_file_io_has_tensorflows_parameters(tmp_path):
    from graphcore.python.lib.io import file_io

    file_io.write_string_to_file(tmp_path / "a", "old")
    with pytest.raises(errors.AlreadyExistsError):
        file_io.atomic_write_string_to_file(tmp_path / "a", "new", overwrite=False)
    assert file_io.file_exists(filename=tmp_path / "a")
    assert file_io.read_file_to_string(tmp_path / "a") == "old"


def test_a_copy_goes_on_where_the_kernel_gives_up(monkeypatch):
    def sendfile(target, source, offset, count):
        os.write(target, os.read(source, 4))
        raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(os, "sendfile", sendfile, raising=False)
    io_gfile.copy("lines", "copy")
    assert Path("copy").read_bytes() == Path("lines").read_bytes()


@pytest.mark.skipif(os.name != "posix", reason="needs permissions and links")
def test_a_copy_over_a_link_keeps_the_link_and_the_old_permissions():
    Path("folder/.hidden").chmod(0o640)
    os.symlink("folder/.hidden", "link")
    os.symlink("folder/new", "dangling")
    for link in ("link", "dangling"):
        io_gfile.copy("lines", link, overwrite=True)
        assert os.path.islink(link) and Path(link).read_bytes() == Path("lines").read_bytes()
    assert os.stat("link").st_mode & 0o777 == 0o640
    assert sorted(os.listdir("folder")) == [".hidden", "new"]
