"""Defines each subcommand's help text and flags.

Each public function adds the flags of the subcommand of its name, and its docstring is the text of
--help. This module imports nothing heavy, so --help is instant.
"""

from collections.abc import Collection

from absl import flags

from framesel_jax.cli.define import Flags
from framesel_jax.pipeline.recipe_fields import (
    PAPER_TOKENS,
    SELECTION_ONLY,
    TRANSCRIPT_CHARACTERS,
    RecipeFields,
)
from framesel_jax.pipeline.sampling.options import Sampling

COMMANDS = {
    "select": "pick the frames of one video for one or more questions",
    "ask": "answer a question about a video with a language model",
    "search": "find the best moments in a folder of videos",
    "transcript": "print what is said in a video, as SRT",
    "batch": "pick frames for every question of a benchmark or manifest",
    "extract": "score a manifest's videos once, into a store",
    "sweep": "run many settings over a store",
    "answer": "ask a model the questions of a sweep or batch, and tabulate its accuracy",
    "inspect": "show why one setting of a sweep lost to another",
    "replay": "run the commands that made a folder again",
    "learn": "train WFS-SB or auto on curves with evidence spans",
    "tasks": "turn the output of batch or sweep into lmms-eval tasks",
    "mcp": "serve a folder of videos to an agent",
    "cache": "list or clear the cache",
}
# The recipe's fields that only a command that picks frames has flags for.
PICKING = (
    *SELECTION_ONLY,
    *("budget", "total_pixels", "total_tokens", "planner", "server", "evidence", "calibration"),
)


def select(add: Flags) -> None:
    """usage: framesel select VIDEO --query=TEXT [--query=TEXT ...] [flags]

    Picks the frames of a video that a model needs to answer a question. Without --query, it picks
    by visual change alone.
    """
    add.texts("query", "a question. Several share one pass over the frames.")
    add.texts("image", "an image file to look for, as a query.")
    add.text("out", "a folder for the frames, their JSON, a picture and a report.")
    add.switch("json", "print one line of JSON for each query, not a table.")
    _recipe(add)


def ask(add: Flags) -> None:
    """usage: framesel ask VIDEO --query=TEXT --model=NAME [--server=URL] [flags]

    Answers a question from the few frames that matter. Nothing leaves this machine unless you name
    a server, whose key is $OPENAI_API_KEY.
    """
    add.texts("query", "the question. Any further one follows it up.")
    add.switch("follow", "then read follow-up questions from stdin, up to an empty line.")
    summary = "the most characters of the transcript that are sent."
    add.count("transcript", summary, TRANSCRIPT_CHARACTERS, least=0)
    _chat(add)
    add.text("out", "a folder for the answer, the frames, a picture and a report.")
    add.switch("json", "print one line of JSON for each question.")
    _recipe(add)


def search(add: Flags) -> None:
    """usage: framesel search DIR --query=TEXT [--query=TEXT ...] [flags]

    Finds the best moments in all the videos below a folder, by their pictures and their words. New
    and changed videos are indexed first.
    """
    add.texts("query", "what to look for.")
    add.texts("image", "an image file to look for.")
    add.count("top", "how many hits.", 5)
    add.text("out", "a folder for a page of hits that play.")
    add.switch("json", "print one line of JSON for each query, not a table.")
    _recipe(add, PICKING)


def transcript(add: Flags) -> None:
    """usage: framesel transcript VIDEO [--speech] [--ocr] [flags]

    Prints a video's subtitles as SRT; with --speech what Whisper transcribes, and with --ocr also
    the text on its screen.
    """
    _recipe(add, (*PICKING, "scorer", "dtype", "batch_size", "sentences"))


def mcp(add: Flags) -> None:
    """usage: framesel mcp --root=DIR [flags]

    Serves Model Context Protocol tools over stdio, with which an agent lists, searches, sees and
    reads the videos below a folder.
    """
    add.text("root", "only files below this folder can be read.")
    add.count("patience", "seconds after which a reply says to call again.", 45, least=0)
    _recipe(add)


def batch(add: Flags) -> None:
    """usage: framesel batch MANIFEST --video_dir=DIR --out=FILE [flags]

    Picks frames for every question of Video-MME, LongVideoBench, MLVU or your own list. Run it
    again to resume.
    """
    add.text("out", "a .jsonl or .json file: the input's rows with their keyframes.")
    _manifest(add)


def extract(add: Flags) -> None:
    """usage: framesel extract MANIFEST --video_dir=DIR --out=STORE [--config=FILE] [flags]
           framesel extract MANIFEST --scores=DIR --out=STORE
           framesel extract --curves=FILE --out=STORE

    Scores every candidate frame once, for `framesel sweep` and `framesel learn`; run it again to
    resume. Or imports the score files of WFS-SB or AKS, or a file of curves.
    """
    add.text("out", "the store's folder.")
    add.config("score as this file of configs/ says, where no flag differs.")
    add.text("scores", "import this folder of WFS-SB or AKS score files.")
    add.text("scores_model", "whose scores to take from WFS-SB's files.", "blip2")
    add.text("curves", "import this file of curves.")
    _manifest(add, (*SELECTION_ONLY, "total_pixels", "total_tokens"))


def sweep(add: Flags) -> None:
    """usage: framesel sweep --config=configs/NAME.py --store=STORE --out=DIR [flags]

    Runs many settings over a store, and writes each one's keyframes, a table of metrics and a plot.
    Any field of the config can be set, as in --config.budgets="(8,16)".
    """
    add.config("a file like those in configs/.")
    add.texts("store", "a store, or a folder of stores.")
    add.text("out", "the folder for the results.")
    add.texts("method", "a name, FILE.py:NAME, folder or keyframe file, to add to the config's.")
    add.texts("grid", "values to cross, such as mmr_lambda=0.3,0.5,0.7.")
    summary = "a budget, in place of the config's. Repeatable."
    flags.DEFINE_multi_integer("budget", [], summary, flag_values=add.values)
    add.text("choose_on", "keep each method's best point of the grid, as judged on this split.")
    add.text("report_on", "the split on which those are then reported.")
    add.text("choose_by", "recall, ukss, precision or coverage.", "recall")
    _comparison(add)
    add.switch("cache", "keep compiled programs for later runs.", True)
    _cache_dir(add)
    _hosts(add)


def answer(add: Flags) -> None:
    """usage: framesel answer KEYFRAMES... --video_dir=DIR --model=NAME [--server=URL] --out=DIR

    Asks a model every question of keyframe files or of whole sweeps, and writes the answers and
    their accuracies. Run it again to ask what is missing. A server's key is $OPENAI_API_KEY.
    """
    add.text("video_dir", "the folder of videos.")
    add.text("out", "the folder for the answers and tables.")
    _chat(add)
    add.fields(RecipeFields, only="server")
    add.count("concurrency", "requests to a server at once.", 8)
    add.switch("blind", "also ask each question with no frames.")
    add.texts("samples", "a sample log of lmms-eval, as a further row. Logs alone need no model.")
    add.switch("dry_run", "only count the requests, and estimate their time by making a few.")
    _showing(add)
    _comparison(add)


def inspect(add: Flags) -> None:
    """usage: framesel inspect RUN --setting=A --against=B --out=DIR

    Writes a page of the questions on which two settings of a sweep differ, with their curves,
    evidence, frames and replies, and counts the failures by cause.
    """
    add.text("setting", "the one to explain.")
    add.text("against", "the one to compare it with, if not the baseline.")
    add.text("out", "the folder for the page.")
    add.count("budget", "if not the smallest that both have.")
    add.text("model", "whose replies, if there are several.")
    add.text("store", "the sweep's, if it has moved.")
    add.text("video_dir", "the folder of videos, if it has moved.")
    add.count("limit", "the most questions on the page.", 200)
    _benchmark(add)


def replay(add: Flags) -> None:
    """usage: framesel replay RUN --out=DIR

    Runs the commands that made a folder again, from its records, into another.
    """
    add.text("out", "the new folder; for a batch, the new file.")
    add.switch("trust", "allow a record that names code, a config or a server.")


def learn(add: Flags) -> None:
    """usage: framesel learn CURVES --out=DIR [flags]

    Learns WFS-SB's wavelet, thresholds and weights, or auto's weights, from a file of curves with
    evidence spans or from a store. Rows whose split is "test" are never used. Use the result with
    --method=DIR.
    """
    from framesel_jax.learning.options import Training

    add.text("out", "the folder for the selector, its figures and its plot.")
    add.fields(Training)


def tasks(add: Flags) -> None:
    """usage: framesel tasks KEYFRAMES --video_dir=DIR --out=DIR

    Writes an lmms-eval task that feeds a model the frames in a keyframe file, or one for each
    setting in the folder of a sweep.
    """
    add.text("video_dir", "the folder of videos.")
    add.text("out", "the folder to pass to lmms-eval as --include_path.")
    add.text("name", "the task's name, if not framesel_<benchmark>.")
    _showing(add)
    _subset(add)


def cache(add: Flags) -> None:
    """usage: framesel cache [list | clear] [--cache_dir=DIR]

    Lists what is cached, or removes it. Only this package's own files are removed.
    """
    _cache_dir(add)


def _cache_dir(add: Flags) -> None:
    add.text("cache_dir", "the cache folder, if not the user's own.")


def _recipe(add: Flags, without: Collection[str] = ()) -> None:
    """Adds the flags of the recipe, except the fields in `without`, and of sampling and caching."""
    add.fields(RecipeFields, ("sampling", *without))
    add.fields(Sampling)
    _cache_dir(add)
    add.text("cache_gb", "the cache's size cap, if not 10.")
    add.switch("cache_tokens", "also cache BLIP's ViT tokens (724 kB a frame for BLIP-2).")


def _manifest(add: Flags, without: Collection[str] = ()) -> None:
    """Adds the flags of a command that runs a recipe over a manifest's videos."""
    add.text("video_dir", "the folder of videos, if not the manifest's.")
    _recipe(add, without)
    add.values.set_default("subtitles", "none")  # The benchmarks' main results use none.
    _subset(add)
    _hosts(add)
    add.switch("dry_run", "only say what is missing, and estimate the disk and time from a trial.")


def _subset(add: Flags) -> None:
    add.texts("subset", "only these rows, as in duration=medium,long.")
    add.count("limit", "only the first so many questions.")
    _benchmark(add)


def _benchmark(add: Flags) -> None:
    add.text("benchmark", "FILE.py:NAME of your own way to read, ask and score the questions.")


def _comparison(add: Flags) -> None:
    add.text("baseline", "the setting to compare with, if not centred, uniform or the first.")
    add.texts("name", "what the tables call a setting, as in wfs=Ours.")
    _subset(add)


def _chat(add: Flags) -> None:
    add.text("model", "its name on the server, or a transformers model.")
    add.count("max_tokens", "the longest reply, if not 8,192. One that is cut off has failed.")


def _showing(add: Flags) -> None:
    """Adds the flags that say how frames and subtitles are shown to the model that answers."""
    summary = "shrink each frame to this many tokens of 28 x 28 pixels; 0 for no limit."
    add.count("tokens", summary, PAPER_TOKENS, least=0)
    add.count("max_side", "also shrink frames to this many pixels.")
    add.text("subtitles", "auto, none or a folder, if not as the frames were picked.")
    add.switch("time_codes", "tell chat models each frame's time.", True)


def _hosts(add: Flags) -> None:
    add.text("shard", "I/N does only the I-th of N equal shares of the videos, counted from 0.")
    add.switch("distributed", "take the shard from the Slurm or TPU pod job of this process.")
    add.text("coordinator", "host:port of process 0, to join a job by hand.")
    add.count("num_processes", "with --coordinator: how many there are.")
    add.count("process_id", "with --coordinator: this one's number.", least=0)
