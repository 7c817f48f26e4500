import pytest

from satcausal.errors import InputError
from satcausal.formats.text import atomic_writer, read_text


def test_a_byte_order_mark_and_line_ends_are_normalised(tmp_path):
    (tmp_path / "a.txt").write_bytes("\ufeff年齢\r\nb".encode())
    assert read_text(tmp_path / "a.txt") == "年齢\nb"


@pytest.mark.parametrize(
    ("name", "message"), [("absent", "does not exist"), (".", "folder"), ("latin", "UTF-8")]
)
def test_unreadable_files(tmp_path, name, message):
    (tmp_path / "latin").write_bytes("café".encode("latin-1"))
    with pytest.raises(InputError, match=message):
        read_text(tmp_path / name)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "a.txt"
    with atomic_writer(path) as stream:
        stream.write("old")
    with pytest.raises(ZeroDivisionError), atomic_writer(path) as stream:
        stream.write("new")
        stream.write(str(1 / 0))
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


@pytest.mark.parametrize("name", ["absent/a.txt", "."])
def test_unwritable_paths(tmp_path, name):
    with pytest.raises(InputError, match="Cannot write"), atomic_writer(tmp_path / name):
        pass
