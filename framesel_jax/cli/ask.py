"""`framesel ask`: answers questions about one video from its keyframes, with a language model."""

import itertools
import json
import sys
from collections.abc import Iterator

from absl import flags

from framesel_jax.chat.models import MAX_TOKENS, connect
from framesel_jax.cli import options
from framesel_jax.pipeline import ask
from framesel_jax.pipeline.jobs import Job
from framesel_jax.pipeline.select import select_one
from framesel_jax.support.clock import time_code
from framesel_jax.support.errors import FrameselError, InputError


def run(values: flags.FlagValues, arguments: list[str]) -> int:
    """Runs `framesel ask`, which has a model answer questions from a video's picked frames.

    `values` are the parsed flags, and `arguments` holds the video. It prints each answer with the
    times of its frames. Returns 1 if a question went unanswered.
    """
    video = options.one_argument(arguments, "VIDEO")
    models = options.models(values)
    if not values.model or not (values.query or values.follow):
        raise InputError(f"--{'query' if values.model else 'model'} is required")
    # A bad question or output folder is refused here, before any request is paid for.
    Job(video, values.query)
    if values.out:
        from framesel_jax.report import export  # Late: Matplotlib is slow to import.

        out = options.required_path(values, "out")
        export.output_folder(out, max(1, len(values.query)), ask.FILE)
    conversation = ask.Conversation(
        connect(values.model, values.server),
        lambda query: select_one(Job(video, [query]), models, True)[0],
        values.max_tokens or MAX_TOKENS,
        values.transcript,
    )
    answers: list[ask.Answer] = []
    status = 0
    for query in itertools.chain(values.query, _questions_from_stdin() if values.follow else ()):
        try:
            answers.append(answer := conversation.answer(query, tuple(answers)))
        except FrameselError as error:
            if not (values.follow or len(values.query) > 1):
                raise
            print(f"framesel: {error}", file=sys.stderr)  # The other questions are still asked.
            status = 1
            continue
        if values.json:
            print(json.dumps({"answer": answer.text, **answer.keyframes.to_dict(), "video": video}))
        else:
            print(f"\n{_text(answer)}" if len(answers) > 1 else _text(answer))
        sys.stdout.flush()
        if values.out:  # Saved after each answer, so that a later failure loses none.
            ask.save(answers, out)
    return status


def _questions_from_stdin() -> Iterator[str]:
    """Prompts for follow-up questions, and yields each line of stdin up to an empty one."""
    while True:
        print("> ", end="", file=sys.stderr, flush=True)
        if not (line := sys.stdin.readline().strip()):
            return
        yield line


def _text(answer: ask.Answer) -> str:
    pairs = zip(answer.keyframes.times, answer.keyframes.words, strict=True)
    moments = [
        f"{time_code(time):>11}  {options.one_line(words)}".rstrip() for time, words in pairs
    ]
    return "\n".join([options.printable(answer.text), "", "Around these moments:", *moments])
