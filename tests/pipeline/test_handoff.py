import numpy as np
import openai
import pytest

import framesel_jax as fs
from tests.helpers import GALLERY, chat_server, images_in, scenes, write_video

SMOLVLM = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"


@pytest.fixture
def uneven(tmp_path):
    times = [0, 0.1, 0.2, 0.3, 7.5, 61.25, 200]
    return fs.select_frames(
        write_video(tmp_path / "uneven.mp4", scenes(0, 7, 1), times=times),
        budget=7,
        method="uniform",
    )


def test_metadata_gives_the_true_times(uneven):
    steady = fs.select_frames(GALLERY, budget=5, method="uniform")
    assert steady.video_metadata().frames_indices == steady.indices.tolist()
    for keyframes in (steady, uneven):
        metadata = keyframes.video_metadata()
        np.testing.assert_allclose(metadata.timestamps, keyframes.times, atol=1e-3)
        assert max(metadata.frames_indices) < metadata.total_num_frames


@pytest.mark.heavy
def test_a_real_processor_puts_the_true_times_in_its_prompt(uneven):
    import transformers

    processor = transformers.AutoProcessor.from_pretrained(SMOLVLM)
    inputs = processor(
        text="<video>",
        videos=[uneven.images()],
        video_metadata=[uneven.video_metadata()],
        do_sample_frames=False,
    )
    prompt = processor.decode(inputs["input_ids"][0])
    assert [part[:5] for part in prompt.split("Frame from ")[1:]] == ["00:00"] * 4 + [
        "00:07",
        "01:01",
        "03:20",
    ]


def test_chat_content_goes_through_the_official_client():
    keyframes = fs.select_frames(GALLERY, budget=3, method="uniform")
    messages = [{"role": "user", "content": keyframes.chat_content(240)}]
    with (
        chat_server(lambda content: "") as (url, received),
        openai.OpenAI(base_url=url, api_key="none") as client,
    ):
        client.chat.completions.create(model="any", messages=messages)
    captions = [f"Frame at {time}.00:" for time in ("00:00", "00:59", "01:59")]
    assert [part["text"] for part in received[0][::2]] == captions
    sent = np.array(images_in(received[0]), int)
    assert sent.shape == (3, 135, 240, 3) and np.abs(sent - keyframes.images(240)).mean() < 4
