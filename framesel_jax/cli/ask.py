"""`framesel ask`."""

import json

from absl import flags

from framesel_jax.api.ask import answer_from
from framesel_jax.api.jobs import Job
from framesel_jax.api.select import select_one
from framesel_jax.chat.models import MAX_TOKENS, connect
from framesel_jax.cli import options
from framesel_jax.errors import InputError
from framesel_jax.video.images import time_code


def run(values: flags.FlagValues, arguments: list[str]) -> None:
    """Prints the answer, and then the moments that it rests on."""
    video, recipe = options.one_argument(arguments, "VIDEO"), options.recipe(values, brief=True)
    if not (values.query and values.model):
        raise InputError(f"--{'model' if values.query else 'query'} is required")
    job, chat = Job(video, values.query), connect(values.model, values.server)
    (keyframes,) = select_one(job, recipe, True)
    answer = answer_from(keyframes, chat, values.max_tokens or MAX_TOKENS)
    if values.json:
        print(json.dumps({"answer": answer.text, **keyframes.to_dict(), "video": video}))
    else:
        print(f"{options.printable(answer.text)}\n\nFrom these moments:")
        for time, words in zip(keyframes.times, keyframes.words, strict=True):
            print(f"{time_code(time):>11}  {options.one_line(words)}".rstrip())
    if values.out:
        keyframes.save(values.out)
