"""The flags that several subcommands share. This imports nothing heavy, so --help is instant."""

from absl import flags

METHODS = "auto, wfs, wfs-paper, mec, uniform, topk, mmr, aks, bolt, omp, lddr, mdp3, focus, qframe"
# What the WFS-SB authors give Qwen2.5-VL for each frame.
PAPER_TOKENS = 360


def define_cache(values: flags.FlagValues) -> None:
    """Where the cache is, and whether to use it."""
    flags.DEFINE_bool(
        "cache", True, "Keep embeddings and compiled programs for later runs.", values
    )
    flags.DEFINE_string("cache_dir", None, "The cache folder, if not the user's own.", values)


def define_scoring(values: flags.FlagValues) -> None:
    """Which frames are scored, and how."""
    flags.DEFINE_integer(
        "budget", None, "Frames to pick: 8, or as many as suit --total_tokens.", flag_values=values
    )
    flags.DEFINE_string(
        "scorer",
        "siglip2",
        "siglip2, siglip, blip2, blip, clip, a hub id, a folder or FILE.py:NAME.",
        values,
    )
    flags.DEFINE_multi_string(
        "evidence", [], "FILE.py:NAME of a further kind of evidence. Repeatable.", values
    )
    flags.DEFINE_string("start", None, "Pick only from here on: seconds, or as in 1:30.", values)
    flags.DEFINE_string("end", None, "Pick only before this time.", values)
    flags.DEFINE_bool("salvage", False, "Use what is left of a badly damaged video.", values)
    flags.DEFINE_float(
        "source_fps", None, "The rate of a folder of images, if not --fps.", flag_values=values
    )
    flags.DEFINE_string(
        "subtitles",
        "none",
        "auto (a file for the video, or its own track), none, a file or a folder.",
        values,
    )
    flags.DEFINE_bool("speech", False, "Let Whisper make the subtitles.", values)
    flags.DEFINE_string("whisper", "openai/whisper-base", "The model for --speech.", values)
    flags.DEFINE_bool("ocr", False, "Read the text on each distinct screen.", values)
    flags.DEFINE_float("fps", 1, "Candidate frames a second.", flag_values=values)
    flags.DEFINE_string(
        "sampling",
        "auto",
        "dense, adaptive (a lower rate for longer videos) or sparse (encode only a share). "
        "auto encodes each held picture once, and a share of the rest.",
        values,
    )
    flags.DEFINE_string(
        "rates", "1,0.5,0.25", "Adaptive multiples of --fps: short, medium, long.", values
    )
    flags.DEFINE_float(
        "share", 0.25, "The most that is encoded of busy footage.", flag_values=values
    )
    flags.DEFINE_string(
        "dtype",
        "auto",
        "float32, bfloat16, int8, float8, unquantised, or auto for the fastest that is faithful.",
        values,
    )
    flags.DEFINE_integer(
        "batch_size",
        None,
        "Frames encoded at once, if not fitted to the device.",
        flag_values=values,
    )
    flags.DEFINE_string(
        "decoder", "pyav", "pyav, decord, or FILE.py:NAME of your own source.", values
    )
    flags.DEFINE_string(
        "calibration", "minmax", "How cosines are scaled: minmax, or as in the paper.", values
    )
    flags.DEFINE_bool(
        "stride", False, "Take every int(native rate / fps)-th frame, as the paper does.", values
    )
    flags.DEFINE_bool(
        "truncate", False, "Cut a long query to the text window, as the paper does.", values
    )
    define_cache(values)
    flags.DEFINE_float("cache_gb", None, "The cache's size cap, if not 10.", flag_values=values)
    flags.DEFINE_bool(
        "cache_tokens", False, "Also cache BLIP's ViT tokens (724 kB a frame for BLIP-2).", values
    )


def define_selection(values: flags.FlagValues) -> None:
    """Everything that `select_frames` takes."""
    flags.DEFINE_string(
        "method",
        "auto",
        f"{METHODS}, FILE.py:NAME, MODULE:NAME or a saved folder.",
        values,
    )
    flags.DEFINE_multi_string(
        "param", [], "A parameter of the method, such as mmr_lambda=0.7. Repeatable.", values
    )
    flags.DEFINE_integer(
        "total_tokens",
        None,
        "Visual tokens for all frames; the best get the most.",
        flag_values=values,
    )
    flags.DEFINE_integer("total_pixels", None, "The same in pixels.", flag_values=values)
    flags.DEFINE_bool("joint", False, "One frame set for all the questions on a video.", values)
    flags.DEFINE_string(
        "rerank", None, "A second scorer, such as blip2, for the best candidates.", values
    )
    flags.DEFINE_integer(
        "shortlist", 64, "How many candidates --rerank scores.", flag_values=values
    )
    define_scoring(values)


def define_subset(values: flags.FlagValues) -> None:
    """Which of a manifest's questions to run."""
    flags.DEFINE_multi_string(
        "subset", [], "Only these rows, as in duration=medium,long. Repeatable.", values
    )
    flags.DEFINE_integer("limit", None, "Only the first so many questions.", 1, flag_values=values)


def define_comparison(values: flags.FlagValues) -> None:
    """Which questions settings are compared on, and with what."""
    flags.DEFINE_string(
        "baseline", None, "The setting to compare with, if not uniform or the first.", values
    )
    define_subset(values)


def define_chat(values: flags.FlagValues) -> None:
    """Which language model answers."""
    flags.DEFINE_string("model", None, "Its name on the server, or a transformers model.", values)
    flags.DEFINE_string(
        "server", None, "An OpenAI-compatible base URL. Without it, nothing is sent.", values
    )
    flags.DEFINE_integer(
        "max_tokens", None, "The longest reply, if not the usual.", 1, flag_values=values
    )


def define_showing(values: flags.FlagValues) -> None:
    """How recorded frames are shown to a model."""
    flags.DEFINE_integer(
        "tokens",
        PAPER_TOKENS,
        "Shrink each frame to this many tokens of 28 x 28 pixels; 0 for no limit.",
        0,
        flag_values=values,
    )
    flags.DEFINE_integer(
        "max_side", None, "Also shrink frames to this many pixels.", 1, flag_values=values
    )
    flags.DEFINE_bool("time_codes", True, "Tell chat models each frame's time.", values)


def define_hosts(values: flags.FlagValues) -> None:
    """How this process joins a job on several hosts."""
    flags.DEFINE_bool(
        "distributed", False, "Join the other processes of a Slurm or TPU pod job.", values
    )
    flags.DEFINE_string(
        "coordinator", None, "host:port of process 0, to join a job by hand.", values
    )
    flags.DEFINE_integer(
        "num_processes", None, "With --coordinator: how many there are.", flag_values=values
    )
    flags.DEFINE_integer(
        "process_id", None, "With --coordinator: this one's number.", flag_values=values
    )
