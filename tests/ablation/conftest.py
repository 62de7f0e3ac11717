import pytest

from tests.helpers import scenes, write_jsonl, write_video


@pytest.fixture
def manifest(tmp_path):
    """Eight interleaved questions on four videos that lie beside the file."""
    for number in range(4):
        write_video(tmp_path / f"v{number}.mp4", scenes(number, 30 + 5 * number, 6), fps=1)
    rows = [
        {
            "id": f"00{n}",
            "video": f"v{n % 4}.mp4",
            "question": f"thing {n}",
            "evidence": [[n, n + 5]],
            "task": "=t",
        }
        for n in range(8)
    ]
    return write_jsonl(tmp_path / "questions.jsonl", rows)
