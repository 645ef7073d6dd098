"""Valid UTF-8 is read as UTF-8, whatever else the file holds, and files as Windows saves them work too."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.logs.samples import crash, read, start
from vllm_watchdog.config import load
from vllm_watchdog.decoding import decoded


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")))
def test_any_valid_utf_8_is_read_as_it_was_written(text):
    assert decoded(text.encode()) == text


@pytest.mark.parametrize("comment", ["", "# ✅\n", '# <meta charset="windows-1252">\n', '# <?xml encoding="gbk"?>\n'])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("label", ["eu→us", "Zürich", "北京"])
def test_no_comment_changes_a_label(tmp_path, comment, encoding, label):
    text = f"{comment}targets: [{{url: 'a:1', labels: {{site: {label}}}}}]\n"
    (tmp_path / "c.yaml").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert load(tmp_path / "c.yaml", environ={}).targets[0].labels == {"site": label}


@pytest.mark.parametrize("bad_byte", [b"", b"\xff\n"])
@pytest.mark.parametrize("lines_before", [0, 5000])
def test_a_log_keeps_its_letters_beside_a_bad_byte(bad_byte, lines_before):
    error = "FileNotFoundError: No such file: '/models/Łódź/config.json'"
    log = (start(0) + "A line of another program.\n" * lines_before).encode() + bad_byte + crash(5, error).encode()
    assert "/models/Łódź/config.json" in str(read(log).as_json())
