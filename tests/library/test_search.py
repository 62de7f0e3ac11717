import json
import shutil

import numpy as np
import pytest

import framesel_jax as fs
from framesel_jax.words.lines import Line
from framesel_jax.words.subtitles import as_srt
from tests.helpers import GALLERY, call, scenes, write_video


@pytest.fixture
def folder(tmp_path):
    (found := tmp_path / "videos" / "more").mkdir(parents=True)
    write_video(found / "a #1.mp4", scenes(0, 60), fps=1)
    write_video(found.parent / "b.mp4", scenes(1, 60), fps=1)
    return found.parent


@pytest.fixture
def search(folder, tiny):
    """Gives the hits, and how many frames were encoded for them."""

    def run(query, **options):
        encoded = [0]

        def note(stage, done, total):
            encoded.append(done if stage == "Encoding" else 0)

        options = {"scorer": tiny, "progress": note, "sentences": "none"} | options
        return fs.search(folder, query, **options), max(encoded)

    return run


def test_an_image_finds_its_video_and_its_scene(folder, search):
    (image,) = fs.Video(folder / "more/a #1.mp4").read([30])
    hits, _ = search(image, top=4, dtype="float32")
    assert hits[0].video == folder / "more/a #1.mp4" and hits[0].start <= 30 < hits[0].end
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    assert len(hits) == 4 and not hits[0].weak and hits[0].reason == "picture"


def test_only_what_has_changed_is_indexed_however_small_the_cache(folder, search, tmp_path, caplog):
    cache = fs.Cache(tmp_path / "cache", max_gb=0)
    (folder / "bad.mp4").write_text("not a video")
    first, encoded = search("zebras cross", cache=cache)
    assert encoded and "bad.mp4" in caplog.text
    assert search("zebras cross", cache=cache) == (first, 0)
    (folder / "b.srt").write_text(as_srt([Line(3, 5, "Hello"), Line(9, 12, "The zebras cross")]))
    (hit, *_), again = search("zebras cross", cache=cache)
    assert (hit.video.name, hit.time, hit.reason, hit.weak) == ("b.mp4", 9, "speech", False)
    assert 0 < again < encoded
    (folder / "b.mp4").unlink()
    assert {hit.video.name for hit in search("zebras cross", cache=cache)[0]} == {"a #1.mp4"}
    cache.clear()
    assert not list(cache.folder.iterdir()) or not cache.library_size()


def test_a_damaged_index_is_made_again(search, tmp_path):
    first, _ = search("a cat")
    for path in tmp_path.rglob("index.*"):
        path.write_bytes(path.read_bytes()[:-9])
    assert search("a cat")[0] == first == search("a cat", cache=False)[0]


def test_the_command_writes_json_and_a_page_that_plays(folder, tiny, tmp_path):
    flags = ["--query=<b>x</b>", "--query=y", "--top=9", f"--scorer={tiny}", f"--out={tmp_path}/o"]
    lines = [*map(json.loads, call("search", folder, *flags, "--json")[1].splitlines())]
    assert [line["query"] for line in lines] == ["<b>x</b>", "y"]
    assert set(lines[0]["hits"][0]) >= {"video", "time", "start", "end", "score"}
    page = (tmp_path / "o/search.html").read_text()
    assert 'src="../videos/more/a%20%231.mp4#t=' in page and "<b>x" not in page


def test_real_models_find_pictures_and_paraphrases(tmp_path):
    shutil.copy(GALLERY, tmp_path)
    write_video(tmp_path / "talk.mp4", np.zeros((200, 32, 32, 3), np.uint8), fps=1)
    said = {
        10: "Welcome, everybody, to our weekly meeting.",
        70: "Our flats have become far more expensive to lease.",
        130: "The dog needs a walk, and then some food.",
        180: "Housing is dear, as he used to say.",
    }
    (tmp_path / "talk.srt").write_text(as_srt(Line(t, t + 4, text) for t, text in said.items()))
    rocket, pet, absent = fs.search(tmp_path, ["a rocket", "feeding a pet", "a submarine"], 1)
    assert (rocket[0].video.name, rocket[0].weak) == ("gallery.mp4", False) and absent[0].weak
    assert (pet[0].time, pet[0].reason) == (130, "speech")
    questions = ["Why do apartments cost so much in rent?", "housing is dear"]
    meant, quoted = fs.select_frames(tmp_path / "talk.mp4", questions, 1)
    assert 70 <= meant.times.item() <= 74 and 180 <= quoted.times.item() <= 184
