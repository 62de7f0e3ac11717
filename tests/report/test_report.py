import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

import framesel_jax as fs
from tests.helpers import BASELINES, GALLERY, METHODS

HOSTILE = '</title><script>window.ran=1</script><img src=x onerror="window.ran=1"> {{ 1+1 }} 猫'


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("the report is tested in Chromium, which is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


def test_the_page_is_offline_linked_and_keeps_text_as_text(browser, tiny, tmp_path):
    video = shutil.copy(GALLERY, tmp_path / "<i>a.mp4")
    keyframes = fs.select_frames(video, HOSTILE, method="wfs", scorer=tiny)
    keyframes.save(tmp_path)
    page, requests = browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "report.html").as_uri())
    assert page.inner_text("h1") == HOSTILE and "<i>a.mp4" in page.inner_text("body")
    assert page.evaluate("window.ran") is None
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [360] * 8
    assert page.locator(".plot.low polyline").count() == 1
    budgets = page.locator("td:nth-child(4)").all_inner_texts()
    assert (
        len(budgets) == fs.WFS().boundaries(keyframes.timeline).sum() + 1
        and sum(map(int, budgets)) == 8
    )
    page.hover("figure[data-rank='3']")
    assert page.get_attribute(".pick.active", "data-rank") == "3"
    page.dispatch_event(".pick[data-rank='1']", "click")
    assert page.get_attribute("figure.active", "data-rank") == "1"


def test_the_slider_grows_mecs_ranking_also_inside_a_notebook(browser, tiny):
    keyframes = fs.select_frames(GALLERY, HOSTILE, 12, "mec", tiny)
    page = browser.new_page()
    page.set_content(keyframes._repr_html_())
    report = page.frame_locator("iframe")
    for budget in (1, 5, 12):
        report.locator("#budget").fill(str(budget))
        captions = report.locator("figure:visible figcaption span").all_inner_texts()
        assert [int(text.split()[1].strip(",")) for text in captions] == keyframes.top(
            budget
        ).indices.tolist()
        assert report.locator(".pick:visible").count() == budget


def test_a_title_in_any_script_reaches_the_picture(tmp_path):
    headers = []
    for title in ("猫在哪里", "火箭在哪"):
        fs.select_frames(GALLERY, title, 1, "uniform").save(tmp_path)
        headers.append(np.asarray(Image.open(tmp_path / "overview.png"))[:55])
    assert (headers[0] != headers[1]).any()


def test_every_selector_has_a_report_that_explains_its_scores(tiny):
    for method in METHODS:
        page = fs.select_frames(GALLERY, "a cat", 3, method, tiny)._repr_html_()
        assert ("uses no scores" if method in BASELINES else "cosine or probability") in page
