import pytest

from simreal_ros.common.text import read_text

TEXT = "trial;position (°)\r\nBühne – März;1,5\r\n"  # noqa: RUF001


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_reads_the_same_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "a").write_bytes(TEXT.encode(encoding))
    assert read_text(tmp_path / "a", 1000) == TEXT


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_one_stray_byte_spoils_no_other_letter(tmp_path, encoding):
    (tmp_path / "a").write_bytes("name: Bühne\n".encode(encoding) + b"# 5 \xb5m\n")
    assert read_text(tmp_path / "a", 1000) == "name: Bühne\n# 5 µm\n"
