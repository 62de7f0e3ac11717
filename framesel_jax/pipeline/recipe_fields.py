"""The default and the help text of each setting, shared by `Recipe` and the command's flags.

This module imports nothing heavy, so that --help is fast.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from framesel_jax.pipeline.sampling.options import Sampling

if TYPE_CHECKING:
    from framesel_jax.pipeline.cache import Cache
    from framesel_jax.pipeline.evidence.base import Evidence
    from framesel_jax.pipeline.evidence.custom_scorer import Scorer
    from framesel_jax.pipeline.planners import Planner
    from framesel_jax.selectors.base import Method
    from framesel_jax.support.files import PathLike
    from framesel_jax.video.readers import Decoder

# These settings do not change the scores that a store holds, so a store does not record them.
SELECTION_ONLY = ("method", "parameters", "joint", "rerank", "shortlist")
# The most of a transcript that `ask` sends: about 6,000 tokens, or 25 minutes of speech.
TRANSCRIPT_CHARACTERS = 24_000
# The number of visual tokens that the WFS-SB authors give Qwen2.5-VL for each frame.
PAPER_TOKENS = 360


@dataclasses.dataclass(frozen=True)
class RecipeFields:
    """How frames are sampled, scored and picked. Code can be given as FILE.py:NAME or MODULE:NAME.

    Attributes:
      budget: how many frames: by default 8, or as many as suit total_tokens.
      method: auto, wfs, wfs-paper, mec, uniform, centred, random, oracle, topk, mmr, aks, bolt,
        omp, lddr, mdp3, focus, qframe; your own, as FILE.py:NAME; or a folder from `learn`.
      scorer: siglip2, siglip, blip2, blip, clip, a hub id, a folder, or your own.
      parameters: changes to the method's parameters; as a flag, one NAME=VALUE. Repeatable.
      planner: what splits a question into facets: rules, none, a model on the server, or your own.
      server: an OpenAI-compatible base URL. Without it, nothing is sent anywhere.
      sampling: which frames are candidates, and how many are encoded.
      joint: give one frame set for all the questions on a video.
      rerank: a second scorer, such as blip2, which chooses among the first one's best.
      shortlist: how many frames that is; never fewer than twice the budget.
      evidence: further kinds of evidence, such as FILE.py:NAME. Repeatable.
      dtype: float32, bfloat16, float16, int8, float8, unquantised, or auto for the fastest that is
        faithful.
      truncate: cut a long query to the text window, as the papers do.
      calibration: how cosines are scaled: minmax, or paper as the WFS-SB authors do.
      decoder: pyav, decord, or your own class or function from a path to a video source.
      total_pixels: what all the frames may hold together. The best get the most.
      total_tokens: the same, in visual tokens of 28 x 28 pixels.
      subtitles: auto (a file for the video, or its own tracks), none, a file or a folder.
      speech: let Whisper make the subtitles.
      whisper: its model, as a hub id or a folder.
      ocr: read the text on each distinct screen.
      sentences: the model that matches words by their meaning: a hub id, a folder or none.
      source_fps: the rate of a folder of images or an array, if not the sampling's.
      salvage: use what is left of a truncated or badly damaged video.
      batch_size: frames encoded at once, if not fitted to the device.
      cache: keep embeddings for later runs. In Python, it may be a `Cache`.
    """

    budget: int | None = None
    method: PathLike | Method = "auto"
    scorer: PathLike | Scorer = "siglip2"
    parameters: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    sampling: Sampling = dataclasses.field(default_factory=Sampling)
    joint: bool = False
    rerank: PathLike | Scorer | None = None
    shortlist: int = 64
    evidence: Sequence[Evidence | str] = ()
    dtype: str | None = "auto"
    truncate: bool = False
    calibration: str = "minmax"
    decoder: Decoder = "pyav"
    total_pixels: int | None = None
    total_tokens: int | None = None
    subtitles: PathLike = "auto"
    speech: bool = False
    whisper: str = "openai/whisper-base"
    ocr: bool = False
    source_fps: float | None = None
    salvage: bool = False
    batch_size: int | None = None
    cache: bool | Cache | None = True
    planner: str | Planner = "rules"
    server: str | None = None
    sentences: str = "sentence-transformers/all-MiniLM-L6-v2"

    @property
    def subtitles_path(self) -> Path | None:
        """The file or folder that `subtitles` names, or None if it is "auto" or "none"."""
        return None if self.subtitles in ("auto", "none") else Path(self.subtitles).expanduser()
