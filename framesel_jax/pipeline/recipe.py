"""`Recipe`: every setting of a run, as one frozen value."""

import dataclasses
import functools
import numbers
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from framesel_jax import plugins
from framesel_jax.chat.content import PIXELS_PER_TOKEN
from framesel_jax.errors import InputError, check_budget, check_choice
from framesel_jax.evidence.base import Evidence, as_evidence
from framesel_jax.evidence.own import Scorer
from framesel_jax.evidence.pictures import Pictures
from framesel_jax.evidence.scorers import as_pictures
from framesel_jax.evidence.screen_text import ScreenText
from framesel_jax.evidence.speech import Speech
from framesel_jax.pipeline.pixels import frames_for
from framesel_jax.pipeline.sampling import Sampling
from framesel_jax.selectors import saved
from framesel_jax.selectors.base import Method, Selector
from framesel_jax.selectors.registry import make_selector
from framesel_jax.storage.cache import Cache
from framesel_jax.storage.files import PathLike
from framesel_jax.video.readers import Decoder, as_decoder

DEFAULT_BUDGET = 8
CALIBRATIONS = ("minmax", "paper")
# These change how long a run takes or whether it ends well, and never a result.
NEUTRAL = ("batch_size", "cache", "salvage")
# A store holds scores, which these do not touch.
SELECTION_ONLY = ("method", "parameters", "joint", "rerank", "shortlist")


@dataclasses.dataclass(frozen=True)
class Recipe:
    """How frames are sampled, scored and picked. Code can be given as FILE.py:NAME or MODULE:NAME.

    Attributes:
      budget: how many frames: by default 8, or as many as suit a budget of pixels.
      method: a name, a folder from `framesel learn`, a `Selector` or a function.
      scorer: a short name, a hub id, a folder, or any object with `score`.
      parameters: changes to the method's parameters.
      sampling: which frames are candidates, and how many are encoded.
      joint: give one frame set for all the queries on a video.
      rerank: a second scorer, which chooses among the first one's `shortlist` picks.
      shortlist: how many frames `rerank` scores; never fewer than twice the budget.
      evidence: further kinds of `Evidence`, which reach the method as channels.
      dtype: the precision of a scorer given by name.
      truncate: cut a long query to the text window, as the papers do.
      calibration: "minmax", or "paper" for the WFS-SB authors' scaling of cosines.
      decoder: "pyav", "decord", or a class or function from a path to a `VideoSource`.
      total_pixels: what all the frames may hold together. The best get the most.
      total_tokens: the same, in visual tokens of 28 x 28 pixels.
      subtitles: "auto" for a file with the video's name or else its own tracks; "none"; a file;
        or a folder of them.
      speech: whether Whisper makes the subtitles.
      whisper: its model, as a hub id or a folder.
      ocr: whether to read the text on each distinct screen.
      source_fps: the rate of a folder of images or an array, if not the sampling's.
      salvage: use what is left of a truncated or badly damaged video.
      batch_size: frames encoded at once, if not fitted to the device.
      cache: where evidence is kept and reused; None for nowhere.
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
    dtype: str | None = None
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
    cache: Cache | None = dataclasses.field(default_factory=Cache)

    def __post_init__(self) -> None:
        fields = vars(self)
        fields["shortlist"] = check_budget(self.shortlist)
        limits = [each for each in (self.total_pixels, self.total_tokens) if each is not None]
        if len(limits) > 1 or not all(
            isinstance(each, numbers.Real) and 1 <= each < 1e12 for each in limits
        ):
            raise InputError(f"give one of total_pixels and total_tokens, from 1; got {limits}")
        fields["decoder"] = as_decoder(self.decoder)
        if isinstance(self.sampling, str):
            fields["sampling"] = Sampling(self.sampling)
        if isinstance(self.cache, bool):
            fields["cache"] = Cache() if self.cache else None
        if not isinstance(self.cache, Cache | None):
            raise InputError(f"cache must be True, False or a Cache, got {self.cache!r}")
        fields["subtitles"] = self.subtitles or "none"
        if (
            self.subtitles not in ("auto", "none")
            and not Path(self.subtitles).expanduser().exists()
        ):
            raise InputError(
                f"the subtitles {self.subtitles} do not exist; give auto, none or a path"
            )
        check_choice("calibration", self.calibration, CALIBRATIONS)
        # Everything but the models is cheap to make, so a mistake in it is refused at once.
        _ = self.count, self.selector, self.further_evidence

    @property
    def pixels(self) -> int | None:
        """The budget of pixels, in whichever unit it was given."""
        return int(self.total_pixels or PIXELS_PER_TOKEN * (self.total_tokens or 0)) or None

    @property
    def count(self) -> int:
        """How many frames are picked. A shorter video gives all of its own."""
        if self.budget is not None:
            return check_budget(self.budget)
        return frames_for(self.pixels) if self.pixels else DEFAULT_BUDGET

    @functools.cached_property
    def selector(self) -> Selector:
        """The method with its parameters."""
        return make_selector(self.method, self.parameters)

    @functools.cached_property
    def further_evidence(self) -> list[Evidence]:
        """What is measured beside the scorer and the cues."""
        return as_evidence(self.evidence) + ([ScreenText()] if self.ocr else [])

    @functools.cached_property
    def scorers(self) -> list[Pictures]:
        """The scorer and then any reranker, loaded on first use; none if the method needs none."""
        if not self.selector.reads("scores", "features"):
            return []
        named = [self.scorer] if self.rerank is None else [self.scorer, self.rerank]
        found = [as_pictures(each, self.dtype, self.batch_size, self.truncate) for each in named]
        if self.selector.NEEDS_COSINES and not all(each.has_cosines for each in found):
            raise InputError(f"{self.selector.label} needs a dual encoder, such as siglip2 or clip")
        return found

    @functools.cached_property
    def listener(self) -> Speech | None:
        """What makes subtitles from the sound, if that is wanted."""
        return Speech(self.whisper) if self.speech else None

    def describe(self, selection: bool = True) -> dict[str, Any]:
        """JSON values that differ whenever the results could: a run's provenance and its key.

        Without `selection`, only what decides the scores.
        """
        skipped = NEUTRAL if selection else NEUTRAL + SELECTION_ONLY
        settings = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        settings |= vars(settings.pop("sampling")) | saved.describe(self.selector)
        del settings["scorer"], settings["dtype"]  # Both are in the model's identity.
        settings["budget"] = self.count
        models = [scorer.provenance for scorer in self.scorers]
        settings["model"], settings["rerank"] = [*models, None, None][:2]
        settings["truncate"] = self.scorers[0].truncate if models else None
        settings["shortlist"] = self.shortlist if settings["rerank"] else None
        settings["evidence"] = {e.name: e.provenance for e in self.further_evidence} or None
        del settings["whisper"], settings["ocr"]  # The speech and the evidence name their models.
        settings["speech"] = self.listener and self.listener.provenance
        settings["subtitles"] = None if self.subtitles == "none" else str(self.subtitles)
        if callable(self.decoder):
            settings["decoder"] = plugins.identify(self.decoder)
        kept = {name: value for name, value in settings.items() if name not in skipped}
        return {name: saved.plain(value) for name, value in kept.items() if value is not None}
