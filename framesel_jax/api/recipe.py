"""`Recipe`: every setting of a run, checked, with the selector and the models that they name."""

import copy
import dataclasses
import functools
import numbers
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from framesel_jax import plugins
from framesel_jax.api.settings import SELECTION_ONLY, Settings
from framesel_jax.chat.sizing import PIXELS_PER_TOKEN, frames_for
from framesel_jax.core.fusion import Fusion
from framesel_jax.encoders.scorer import LoadOptions
from framesel_jax.errors import InputError, check_budget, check_choice
from framesel_jax.evidence.base import Evidence, as_evidence
from framesel_jax.evidence.loading import scorer_evidence
from framesel_jax.evidence.scorer import ScorerEvidence
from framesel_jax.evidence.screen_text import ScreenText
from framesel_jax.evidence.speech import Speech
from framesel_jax.questions.planners import make_planner
from framesel_jax.questions.query import Query
from framesel_jax.sampling.modes import MODES
from framesel_jax.sampling.settings import Sampling
from framesel_jax.selectors import saved
from framesel_jax.selectors.base import Selector
from framesel_jax.selectors.registry import make_selector
from framesel_jax.storage.cache import Cache
from framesel_jax.storage.startup_cache import NOTHING_KEPT, StartupCache
from framesel_jax.video.readers import as_decoder
from framesel_jax.words.meaning import Reader

DEFAULT_BUDGET = 8
CALIBRATIONS = ("minmax", "paper")
# These change how long a run takes or whether it ends well, and never a result.
NEUTRAL = ("batch_size", "cache", "salvage", "server")
_LOADING = threading.RLock()


@dataclasses.dataclass(frozen=True)
class Recipe(Settings):
    __doc__ = Settings.__doc__

    cache: Cache | None = dataclasses.field(default_factory=Cache)

    def __post_init__(self) -> None:
        fields = vars(self)
        fields["shortlist"] = check_budget(self.shortlist)
        limits = [each for each in (self.total_pixels, self.total_tokens) if each is not None]
        in_range = all(isinstance(each, numbers.Real) and 1 <= each < 1e12 for each in limits)
        if len(limits) > 1 or not in_range:
            raise InputError(f"give one of total_pixels and total_tokens, from 1; got {limits}")
        fields["decoder"] = as_decoder(self.decoder)
        if isinstance(self.sampling, str):
            fields["sampling"] = Sampling(self.sampling)
        check_choice("sampling", self.sampling.mode, MODES)
        if isinstance(self.cache, bool):
            fields["cache"] = Cache() if self.cache else None
        if not isinstance(self.cache, Cache | None):
            raise InputError(f"cache must be True, False or a Cache, got {self.cache!r}")
        fields["subtitles"] = self.subtitles or "none"
        if self.subtitles_path and not self.subtitles_path.exists():
            raise InputError(
                f"the subtitles {self.subtitles} do not exist; give auto, none or a path"
            )
        check_choice("calibration", self.calibration, CALIBRATIONS)
        # Everything but the models is cheap to make, so a mistake in it is refused at once.
        _ = self.count, self.fusion, self.plan, self.reader, self._loaded

    def narrowed(self, budget: int, start: Any, end: Any, **more: Any) -> "Recipe":
        """A copy for another budget and range, which shares all that this one has loaded."""
        sampling = dataclasses.replace(self.sampling, start=start, end=end, **more)
        vars(recipe := copy.copy(self)).update(budget=check_budget(budget), sampling=sampling)
        return recipe

    def with_words(self, speech: bool, ocr: bool) -> "Recipe":
        """A copy that also listens or reads the screen, and shares the models."""
        recipe = copy.copy(self)
        if speech and not self.speech:
            vars(recipe).update(speech=True, listener=Speech(self.whisper))
        if ocr and not self.ocr:
            evidence = [*self.further_evidence, ScreenText(self.reader)]
            vars(recipe).update(ocr=True, further_evidence=evidence)
        return recipe

    @property
    def subtitles_path(self) -> Path | None:
        """The file or folder that `subtitles` names, if it is not auto or none."""
        return None if self.subtitles in ("auto", "none") else Path(self.subtitles).expanduser()

    @property
    def startup(self) -> StartupCache:
        """Where what makes a later command start at once is kept."""
        return self.cache.startup if self.cache else NOTHING_KEPT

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
    def plan(self) -> Callable[[Query], Query]:
        """Gives a query its facets."""
        return make_planner(self.planner, self.server, self.cache)

    @functools.cached_property
    def further_evidence(self) -> list[Evidence]:
        """What is measured beside the scorer and the cues."""
        return as_evidence(self.evidence) + ([ScreenText(self.reader)] if self.ocr else [])

    @functools.cached_property
    def fusion(self) -> Fusion:
        """The weights that the evidence declares, unless the method's parameters differ."""
        declared = {each.CHANNEL or each.name: float(each.WEIGHT) for each in self.further_evidence}
        return self.selector.fusion_over(declared)

    @property
    def scorers(self) -> list[ScorerEvidence]:
        """The scorer and then any reranker, loaded on first use; none if the method needs none."""
        if not self.selector.reads("scores", "features"):
            return []
        with _LOADING:
            if not self._loaded:
                named = [self.scorer] if self.rerank is None else [self.scorer, self.rerank]
                options = LoadOptions(self.dtype, self.batch_size, self.truncate, self.startup)
                self._loaded[:] = [scorer_evidence(each, options) for each in named]
        if self.selector.NEEDS_COSINES and not all(each.has_cosines for each in self._loaded):
            raise InputError(f"{self.selector.label} needs a dual encoder, such as siglip2 or clip")
        return self._loaded

    @functools.cached_property
    def _loaded(self) -> list[ScorerEvidence]:
        """One list for all of a recipe's copies."""
        return []

    @functools.cached_property
    def listener(self) -> Speech | None:
        """What makes subtitles from the sound, if that is wanted."""
        return Speech(self.whisper) if self.speech else None

    @functools.cached_property
    def reader(self) -> Reader:
        """What tells the meaning of words. Only a model that the user named must load."""
        return Reader(self.sentences, self.cache, needed=self.sentences != Settings.sentences)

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
        weighed = {e.name: e.WEIGHT for e in self.further_evidence if not plugins.is_ours(type(e))}
        settings["weights"] = {
            name: w for name, w in weighed.items() if w != Evidence.WEIGHT
        } or None
        del settings["whisper"], settings["ocr"]  # The speech and the evidence name their models.
        settings["speech"] = self.listener and self.listener.provenance
        settings["subtitles"] = None if self.subtitles == "none" else str(self.subtitles)
        if self.sentences == "none" or not (self.ocr or self.speech or settings["subtitles"]):
            settings["sentences"] = None
        if self.planner == "none" or (selection and not self.selector.reads_facets):
            settings["planner"] = None
        elif plugins.is_reference(self.planner):
            settings["planner"] = plugins.identify(plugins.load(str(self.planner)))
        if callable(self.decoder):
            settings["decoder"] = plugins.identify(self.decoder)
        kept = {name: value for name, value in settings.items() if name not in skipped}
        return {name: saved.plain(value) for name, value in kept.items() if value is not None}
