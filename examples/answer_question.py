"""Answers a question about a long video from a few selected frames.

Usage: python examples/answer_question.py VIDEO QUESTION [--budget=8]    (needs the `answer` extra)
"""

import argparse

import transformers

import framesel_jax as fs

MODEL = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"


def load(name: str = MODEL) -> tuple:
    """A video language model and its processor."""
    model = transformers.AutoModelForImageTextToText.from_pretrained(name)
    return model, transformers.AutoProcessor.from_pretrained(name)


def answer(model, processor, keyframes: fs.Keyframes, question: str, tokens: int = 40) -> str:
    """The model's reply, given the frames and their true times."""
    content = [{"type": "video"}, {"type": "text", "text": question}]
    inputs = processor(
        text=processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True
        ),
        videos=[keyframes.images()],
        video_metadata=[keyframes.video_metadata()],
        do_sample_frames=False,
        return_tensors="pt",
    ).to(model.device, model.dtype)
    reply = model.generate(**inputs, max_new_tokens=tokens, do_sample=False)
    return processor.decode(
        reply[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True
    ).strip()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video")
    parser.add_argument("question")
    parser.add_argument("--budget", type=int, default=8)
    options = parser.parse_args()
    keyframes = fs.select_frames(options.video, options.question, options.budget)
    print(keyframes)
    print(answer(*load(), keyframes, options.question))
