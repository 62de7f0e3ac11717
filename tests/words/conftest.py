import pytest

from framesel_jax.words.subtitles import read_subtitles


@pytest.fixture
def read(tmp_path):
    """The lines of a subtitle file that holds some text or bytes."""

    def lines(content, **options):
        data = content.encode() if isinstance(content, str) else content
        (tmp_path / "a.srt").write_bytes(data)
        return read_subtitles(tmp_path / "a.srt", **options)

    return lines
