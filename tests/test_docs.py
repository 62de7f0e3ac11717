"""The docs' Python examples run, each page from top to bottom."""

import re
import shutil

import jax
import numpy as np
import pytest

import framesel_jax as fs
from framesel_jax.encoders import hub
from tests.helpers import GALLERY, ROOT, chat_server

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"```python\n(.*?)```", re.DOTALL)


def given_names(url):
    """What the pages leave to the reader."""
    random = np.random.default_rng(0)
    scores, features = random.random(50), random.normal(size=(50, 8))
    timeline, images = fs.Timeline(scores, features), fs.Video(GALLERY).read(range(0, 1200, 100))
    fs.write_store("store", [{"scores": scores, "fps": 1}])
    return {
        "fs": fs,
        "jax": jax,
        "scores": scores,
        "features": features,
        "timeline": timeline,
        "timelines": [timeline, timeline],
        "images": images,
        "frames": images,
        "queries": ["a cat"],
        "keyframes": fs.select_frames(GALLERY, method="uniform"),
        "processor": dict,
        "server": url,
        "client": pytest.importorskip("openai").OpenAI(base_url=url, api_key="none"),
        **dict.fromkeys(["prompt", "question", "model"], "text"),
    }


@pytest.mark.parametrize(
    "page", [p for p in PAGES if "```python" in p.read_text()], ids=lambda page: page.name
)
def test_the_examples_run(page, checkpoint, tmp_path, monkeypatch):
    if "video_metadata()" in page.read_text() and page.name != "api.md":
        pytest.importorskip("transformers")
    monkeypatch.delitem(hub.SHORT_NAMES, "siglip2")
    monkeypatch.delitem(hub.SHORT_NAMES, "blip2")
    monkeypatch.chdir(tmp_path)
    shutil.copytree(checkpoint("siglip"), "siglip2")
    shutil.copytree(checkpoint("blip2"), "blip2")
    shutil.copytree(ROOT / "examples", "examples")
    shutil.copy(GALLERY, "talk.mp4")
    with chat_server(lambda content: "A") as (url, _):
        names = given_names(url) | {"__name__": __name__}
        for example in EXAMPLE.findall(page.read_text()):
            exec(compile(example, page.name, "exec"), names)
    assert "get_config" not in names or names["get_config"]().order


def test_the_reference_lists_every_public_name():
    reference = (ROOT / "docs" / "api.md").read_text()
    assert [n for n in fs.__all__ if not re.search(rf"`{n}\b", reference)] == ["__version__"]


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
