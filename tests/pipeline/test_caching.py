import errno
import functools
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import framesel_jax as fs
from framesel_jax.pipeline.frame_table import FrameTable
from framesel_jax.pipeline.models import Models
from framesel_jax.support import files
from tests.helpers import GALLERY, ROOT, SLOWED, call, finish, scenes, start, wait_for, write_video

select_densely = functools.partial(fs.select_frames, sampling="dense")
COMMAND = ["select", GALLERY, "--query=a cat", "--sampling=dense"]


def frames(keyframes):
    return keyframes.to_dict()["frames"]


@pytest.fixture
def truth(tiny):
    return frames(select_densely(GALLERY, "a cat", scorer=tiny, cache=False))


def test_only_frames_never_seen_are_encoded(tiny, tmp_path):
    def encoded(video=GALLERY, query="a cat", **options):
        return select_densely(video, query, scorer=tiny, **options).frames_encoded

    assert encoded() == 120
    assert encoded(query="a dog") == encoded(budget=3, method="aks") == encoded(fps=0.5) == 0
    assert encoded(fps=2) == 120
    assert encoded(shutil.copy(GALLERY, tmp_path / "renamed.mp4")) == 0
    assert encoded(dtype="float32") + encoded(dtype="bfloat16") == 120


def test_an_overwritten_video_or_model_is_never_served_stale(tiny, tmp_path):
    model, path = shutil.copytree(tiny, tmp_path / "model"), tmp_path / "clip.mp4"
    versions = [
        write_video(tmp_path / f"{seed}.mp4", scenes(seed, 100)).read_bytes() for seed in (0, 1)
    ]
    for data in versions:  # The same name, size and modification time.
        path.write_bytes(data.ljust(max(map(len, versions)) + 16, b"\0"))
        os.utime(path, (1, 1))
        found = select_densely(path, "a cat", scorer=model)
        assert found.frames_encoded == 20
        assert frames(found) == frames(select_densely(path, "a cat", scorer=model, cache=False))
    (model / "preprocessor_config.json").write_text('{"resample": 0}')
    assert select_densely(path, "a cat", scorer=model).frames_encoded == 20


@pytest.mark.parametrize("damage", [lambda d: d[:-5] + b"wrong", lambda d: d[:100], lambda d: b""])
def test_a_damaged_entry_is_recomputed(tiny, truth, damage):
    select_densely(GALLERY, "a cat", scorer=tiny)
    for path in fs.Cache().folder.rglob("*.*"):
        path.write_bytes(damage(path.read_bytes()))
    assert len(fs.Cache().listings()) == 1
    again = select_densely(GALLERY, "a cat", scorer=tiny)
    assert (again.frames_encoded, frames(again)) == (120, truth)
    assert select_densely(GALLERY, "a cat", scorer=tiny).frames_encoded == 0


def test_a_full_or_unusable_disk_does_not_fail_the_selection(
    tiny, truth, tmp_path, monkeypatch, caplog
):
    (tmp_path / "file").touch()
    assert (
        frames(select_densely(GALLERY, "a cat", scorer=tiny, cache_dir=tmp_path / "file")) == truth
    )

    def full(path, data):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(files, "write_bytes", full)
    assert frames(select_densely(GALLERY, "a cat", scorer=tiny)) == truth
    assert caplog.text.count("No space left") == 1


def test_a_killed_run_keeps_its_progress(tiny, truth):
    process = start(*COMMAND, f"--scorer={tiny}", "--batch_size=16", program=SLOWED)
    wait_for(lambda: any(fs.Cache().folder.rglob("frames.*.safetensors")), process)
    process.kill()
    process.communicate()
    resumed = select_densely(GALLERY, "a cat", scorer=tiny)
    assert 0 < resumed.frames_encoded < 120 and frames(resumed) == truth


def test_two_processes_at_once(tiny, truth):
    runs = [start(*COMMAND, f"--scorer={tiny}", "--json") for _ in range(2)]
    assert [json.loads(finish(run)[0])["frames"] for run in runs] == [truth, truth]
    after = select_densely(GALLERY, "a cat", scorer=tiny)
    assert (after.frames_encoded, frames(after)) == (0, truth)


@pytest.mark.parametrize("tokens", [False, True])
def test_itm_scores_are_always_cached_and_tokens_on_request(checkpoint, tokens):
    def select(query, cache):
        return select_densely(GALLERY, query, scorer=checkpoint("blip2"), cache=cache)

    cache = fs.Cache(tokens=tokens)
    assert [select("a cat", cache).frames_encoded for _ in range(2)] == [120, 0]
    other = select("a dog", cache)
    assert other.frames_encoded == (0 if tokens else 120)
    assert frames(other) == frames(select("a dog", False))


def test_the_cap_drops_the_least_recently_used(tiny, tmp_path):
    paths = [write_video(tmp_path / f"{seed}.mp4", scenes(seed, 100)) for seed in range(3)]
    select_densely(paths[0], "a cat", scorer=tiny)
    cache = fs.Cache(max_gb=2.5 * fs.Cache().listings()[0].size / 1e9)
    for number in (1, 0, 2):
        select_densely(paths[number], "a cat", scorer=tiny, cache=cache)
    assert [Path(listing.video).name for listing in cache.listings()] == ["2.mp4", "0.mp4"]


def test_clearing_removes_only_our_own_files(tiny):
    select_densely(GALLERY, "a cat", scorer=tiny)
    cache = fs.Cache()
    assert "gallery.mp4" in call("cache")[1]
    theirs = {cache.folder / "model.safetensors", cache.listings()[0].folder / "notes.txt"}
    for path in theirs:
        path.write_text("mine")
    call("cache", "clear")
    assert {path for path in cache.folder.rglob("*") if path.is_file()} == theirs


def test_uses_in_quick_succession_keep_their_order(tmp_path):
    cache = fs.Cache(tmp_path)
    for name in "abc":
        cache.entry([name], name, "none").write("frames", {"index": np.arange(3)})
    for order in ("abc", "cba", "bac"):
        for name in reversed(order):
            cache.entry([name], name, "none")
        assert "".join(listing.video for listing in cache.listings()) == order


def test_a_frame_that_was_not_measured_is_never_served():
    table = FrameTable(None, "frames")
    table.add(np.array([2, 8]), value=np.array([0.2, 0.8]))
    with pytest.raises(KeyError, match="frame 5"):
        table.get(np.array([2, 5]))


def test_threads_on_one_video_encode_it_once(tiny):
    def encoded(query):
        return fs.select_frames(GALLERY, query, scorer=tiny, sampling="dense").frames_encoded

    with ThreadPoolExecutor(3) as pool:
        assert sorted(pool.map(encoded, ["a cat", "a dog", "a cup"])) == [0, 0, 120]


def test_narrowed_models_share_their_plug_ins():
    plugins = ROOT / "tests" / "data" / "plugins.py"
    recipe = fs.Recipe(scorer=f"{plugins}:Red", evidence=[f"{plugins}:Green"])
    models = Models(recipe)
    first, second = models.narrowed(2), models.narrowed(3, start=1, end="0:05")
    assert first.scorers[0] is second.scorers[0]
    assert first.further_evidence[0] is second.further_evidence[0]
    assert (second.count, second.recipe.sampling.end, models.count) == (3, 5, 8)
