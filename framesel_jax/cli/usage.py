"""Each subcommand's help text and flags. This imports nothing heavy, so --help is instant."""

from absl import flags

from framesel_jax.cli import config
from framesel_jax.cli import flag_groups as groups

COMMANDS = {
    "select": "pick the frames of one video for one or more questions",
    "ask": "answer a question about a video with a language model",
    "batch": "pick frames for every question of a benchmark or manifest",
    "extract": "score a manifest's videos once, into a store",
    "sweep": "run many settings over a store",
    "answer": "ask a model the questions of a sweep or batch, and tabulate its accuracy",
    "learn": "train WFS-SB on curves with evidence spans",
    "tasks": "turn the output of batch or sweep into lmms-eval tasks",
    "mcp": "serve frames to an agent, as a tool",
    "cache": "list or clear the cache",
}


def select(values: flags.FlagValues, arguments: list[str]) -> None:
    """usage: framesel select VIDEO --query=TEXT [--query=TEXT ...] [flags]

    Picks the frames of a video that a model needs to answer a question. Without --query, it picks
    by visual change alone.
    """
    flags.DEFINE_multi_string(
        "query", None, "A question. Several share one pass over the frames.", values
    )
    flags.DEFINE_string(
        "out", None, "A folder for the frames, their JSON, a picture and a report.", values
    )
    flags.DEFINE_bool("json", False, "Print one line of JSON for each query, not a table.", values)
    flags.DEFINE_multi_string(
        "image", [], "An image file to look for, as a query. Repeatable.", values
    )
    _define_one_video(values)


def ask(values: flags.FlagValues, arguments: list[str]) -> None:
    """usage: framesel ask VIDEO --query=TEXT --model=NAME [--server=URL] [flags]

    Answers a question from the few frames that matter. Nothing leaves this machine unless you name
    a server, whose key is $OPENAI_API_KEY.
    """
    flags.DEFINE_string("query", None, "The question.", values)
    groups.define_chat(values)
    flags.DEFINE_string("out", None, "A folder for the frames, a picture and a report.", values)
    flags.DEFINE_bool("json", False, "Print one line of JSON.", values)
    _define_one_video(values)


def mcp(values: flags.FlagValues, arguments: list[str]) -> None:
    """usage: framesel mcp --root=DIR [flags]

    Serves one Model Context Protocol tool over stdio: a video and a question in, frames with their
    times and words out.
    """
    flags.DEFINE_string("root", None, "Only files below this folder can be read.", values)
    _define_one_video(values)


def _define_one_video(values: flags.FlagValues) -> None:
    groups.define_selection(values)
    values.set_default("subtitles", "auto")


def batch(values: flags.FlagValues, arguments: list[str]) -> None:
    """usage: framesel batch MANIFEST --video_dir=DIR --out=FILE [flags]

    Picks frames for every question of Video-MME, LongVideoBench, MLVU or your own list. Run it
    again to resume.
    """
    flags.DEFINE_string("video_dir", None, "The folder of videos, if not the manifest's.", values)
    flags.DEFINE_string(
        "out", None, "A .jsonl or .json file: the input's rows with their keyframes.", values
    )
    groups.define_selection(values)
    groups.define_subset(values)
    groups.define_hosts(values)


def extract(values: flags.FlagValues, arguments: list[str]) -> None:
    """usage: framesel extract MANIFEST --video_dir=DIR --out=STORE [--config=FILE] [flags]
           framesel extract MANIFEST --scores=DIR --out=STORE
           framesel extract --curves=FILE --out=STORE

    Scores every candidate frame once, for `framesel sweep` and `framesel learn`; run it again to
    resume. Or imports the score files of WFS-SB or AKS, or a file of curves.
    """
    flags.DEFINE_string("video_dir", None, "The folder of videos, if not the manifest's.", values)
    flags.DEFINE_string("out", None, "The store's folder.", values)
    config.define(values, arguments, "Score as this file of configs/ says, where no flag differs.")
    flags.DEFINE_string("scores", None, "Import this folder of WFS-SB or AKS score files.", values)
    flags.DEFINE_string(
        "scores_model", "blip2", "Whose scores to take from WFS-SB's files.", values
    )
    flags.DEFINE_string("curves", None, "Import this file of curves.", values)
    groups.define_scoring(values)
    groups.define_subset(values)
    groups.define_hosts(values)


def sweep(values: flags.FlagValues, arguments: list[str]) -> None:
    """usage: framesel sweep --config=configs/NAME.py --store=STORE --out=DIR [flags]

    Runs many settings over a store, and writes each one's keyframes, a table of metrics and a plot.
    Any field of the config can be set, as in --config.budgets="(8,16)".
    """
    config.define(values, arguments, "A file like those in configs/.")
    flags.DEFINE_multi_string("store", [], "A store, or a folder of stores. Repeatable.", values)
    flags.DEFINE_string("out", None, "The folder for the results.", values)
    flags.DEFINE_multi_string(
        "method", [], "A name, FILE.py:NAME or folder, to add to the config's.", values
    )
    flags.DEFINE_multi_string(
        "grid", [], "Values to cross, such as mmr_lambda=0.3,0.5,0.7. Repeatable.", values
    )
    flags.DEFINE_multi_integer(
        "budget", [], "A budget, in place of the config's. Repeatable.", flag_values=values
    )
    groups.define_comparison(values)
    groups.define_cache(values)
    groups.define_hosts(values)


def answer(values: flags.FlagValues, arguments: list[str]) -> None:
    """usage: framesel answer KEYFRAMES... --video_dir=DIR --model=NAME [--server=URL] --out=DIR

    Asks a model every question of keyframe files or of whole sweeps, and writes the answers and
    their accuracies. Run it again to ask what is missing. A server's key is $OPENAI_API_KEY.
    """
    flags.DEFINE_string("video_dir", None, "The folder of videos.", values)
    flags.DEFINE_string("out", None, "The folder for the answers and tables.", values)
    groups.define_chat(values)
    flags.DEFINE_integer(
        "concurrency", 8, "Requests to a server at once.", 1, 1024, flag_values=values
    )
    flags.DEFINE_multi_string(
        "samples", [], "A sample log of lmms-eval, as a further row. Repeatable.", values
    )
    groups.define_showing(values)
    groups.define_comparison(values)


def learn(values: flags.FlagValues, arguments: list[str]) -> None:
    """usage: framesel learn CURVES --out=DIR [flags]

    Learns WFS-SB's wavelet, thresholds and weights from a file of curves with evidence spans, or
    from a store. Rows whose split is "test" are never used. Use the result with --method=DIR.
    """
    flags.DEFINE_string(
        "out", None, "The folder for the selector, its figures and its plot.", values
    )
    flags.DEFINE_string("objective", "ukss", "ukss or recall of the frames, or boundaries.", values)
    flags.DEFINE_string("wavelet", "db4", "The family to start from.", values)
    flags.DEFINE_string("kernel", "lattice", "lattice (stays orthogonal), free or fixed.", values)
    flags.DEFINE_string("signal", "undecimated", "undecimated (shift-invariant) or dwt.", values)
    flags.DEFINE_float(
        "drift", None, "Fixes the depth, which is otherwise learned.", flag_values=values
    )
    flags.DEFINE_bool("contrast", True, "Also learn how much high scores are stretched.", values)
    flags.DEFINE_integer(
        "min_distance",
        3,
        "The least distance between boundaries.",
        flag_values=values,
    )
    flags.DEFINE_integer("steps", 200, "Steps from each starting depth.", flag_values=values)
    flags.DEFINE_integer("batch_size", 128, "Curves in a step.", flag_values=values)
    flags.DEFINE_float("learning_rate", 0.03, "Adam's, at its peak.", flag_values=values)
    flags.DEFINE_integer("seed", 0, "Of the validation split and the batches.", flag_values=values)
    flags.DEFINE_integer("budget", 8, "The frames picked.", flag_values=values)


def tasks(values: flags.FlagValues, arguments: list[str]) -> None:
    """usage: framesel tasks KEYFRAMES --video_dir=DIR --out=DIR

    Writes an lmms-eval task that feeds a model the frames in a keyframe file, or one for each
    setting in the folder of a sweep.
    """
    flags.DEFINE_string("video_dir", None, "The folder of videos.", values)
    flags.DEFINE_string("out", None, "The folder to pass to lmms-eval as --include_path.", values)
    flags.DEFINE_string("name", None, "The task's name, if not framesel_<benchmark>.", values)
    groups.define_showing(values)
    groups.define_subset(values)


def cache(values: flags.FlagValues, arguments: list[str]) -> None:
    """usage: framesel cache [list | clear] [--cache_dir=DIR]

    Lists what is cached, or removes it. Only this package's own files are removed.
    """
    flags.DEFINE_string("cache_dir", None, "The cache folder, if not the user's own.", values)
    flags.DEFINE_bool("clear", False, "The same as `framesel cache clear`.", values)
