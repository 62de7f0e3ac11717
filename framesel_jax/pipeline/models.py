"""`Models`: the selector, the encoders and the plug-ins that a recipe names, ready for use."""

import copy
import dataclasses
import threading
from typing import Any

from framesel_jax.chat import sizing
from framesel_jax.encoders.scorer import LoadOptions
from framesel_jax.pipeline.evidence.base import Evidence, as_evidence
from framesel_jax.pipeline.evidence.custom_scorer import CustomScorer
from framesel_jax.pipeline.evidence.loading import scorer_evidence
from framesel_jax.pipeline.evidence.scorer import ScorerEvidence
from framesel_jax.pipeline.evidence.screen_text import ScreenText
from framesel_jax.pipeline.evidence.speech import Speech
from framesel_jax.pipeline.meaning import Reader
from framesel_jax.pipeline.planners import make_planner
from framesel_jax.pipeline.recipe_fields import SELECTION_ONLY, RecipeFields
from framesel_jax.selectors import saved
from framesel_jax.selectors.needs import needs_cosines, reads, reads_facets
from framesel_jax.selectors.origin import label
from framesel_jax.selectors.parameters import code_in, fusion_over
from framesel_jax.selectors.registry import make_selector
from framesel_jax.support import plugin_state, plugins
from framesel_jax.support.errors import InputError
from framesel_jax.support.startup_cache import NOTHING_KEPT

DEFAULT_BUDGET = 8
# These settings change how long a run takes or whether it succeeds, but never a result.
NEUTRAL = ("batch_size", "cache", "salvage", "server")
_LOADING = threading.RLock()


class Models:
    """The objects that a run builds from its `recipe`. The neural networks load on first use.

    Attributes:
      recipe: the settings.
      cache: the recipe's cache, or None.
      startup: where compiled programs and indexes are kept, so that a later command starts at once.
      selector: the method with its parameters.
      plan: the function that gives a query its facets.
      reader: the sentence encoder that matches words by their meaning.
      transcriber: the Whisper model that transcribes the sound, or None if `speech` is off.
      further_evidence: the user's kinds of evidence, and OCR if it is on.
      fusion: the weights of the channels. Each kind of evidence declares its weight, and the
        method's parameters may override it.
    """

    def __init__(self, recipe: RecipeFields) -> None:
        self.recipe = recipe
        self.cache = None if isinstance(recipe.cache, bool) else recipe.cache
        self.startup = self.cache.startup if self.cache else NOTHING_KEPT
        self.selector = make_selector(recipe.method, recipe.parameters)
        self.plan = make_planner(recipe.planner, recipe.server, self.cache)
        # Failing to load the sentence encoder is an error only if the user chose it.
        is_named = recipe.sentences != RecipeFields.sentences
        self.reader = Reader(recipe.sentences, self.cache, needed=is_named)
        self.transcriber = Speech(recipe.whisper) if recipe.speech else None
        self.further_evidence: list[Evidence] = as_evidence(recipe.evidence)
        if recipe.ocr:
            self.further_evidence.append(ScreenText(self.reader))
        declared = {each.CHANNEL or each.name: float(each.WEIGHT) for each in self.further_evidence}
        self.fusion = fusion_over(self.selector, declared)
        self._scorers: list[ScorerEvidence] = []

    def narrowed(self, budget: int, **sampling: Any) -> "Models":
        """Returns a copy that picks `budget` frames, and shares the loaded neural networks.

        `sampling` gives new values for fields of the recipe's `Sampling`, such as the time range.
        """
        changed = dataclasses.replace(self.recipe.sampling, **sampling)
        models = copy.copy(self)
        models.recipe = dataclasses.replace(self.recipe, budget=budget, sampling=changed)
        return models

    def with_words(self, speech: bool, ocr: bool) -> "Models":
        """Returns a copy with transcription by Whisper on if `speech`, and OCR on if `ocr`.

        What is already on stays on. The copy shares the loaded neural networks.
        """
        recipe = self.recipe
        models = copy.copy(self)
        models.recipe = dataclasses.replace(
            recipe, speech=speech or recipe.speech, ocr=ocr or recipe.ocr
        )
        if speech and not recipe.speech:
            models.transcriber = Speech(recipe.whisper)
        if ocr and not recipe.ocr:
            models.further_evidence = [*self.further_evidence, ScreenText(self.reader)]
        return models

    @property
    def pixels(self) -> int | None:
        """The most pixels that all the picked frames may hold together, or None for no limit.

        It comes from the recipe's `total_pixels` or `total_tokens`.
        """
        tokens = self.recipe.total_tokens or 0
        return int(self.recipe.total_pixels or sizing.PIXELS_PER_TOKEN * tokens) or None

    @property
    def count(self) -> int:
        """The number of frames that are picked, unless the video has fewer."""
        if self.recipe.budget is not None:
            return self.recipe.budget
        return sizing.frames_for(self.pixels) if self.pixels else DEFAULT_BUDGET

    @property
    def scorers(self) -> list[ScorerEvidence]:
        """The models that score frames, loaded on first use, or [] if the selector needs none.

        The first is the recipe's scorer. A second, if the recipe names one in `rerank`, chooses
        among the first one's best frames.
        """
        recipe = self.recipe
        if not reads(self.selector, "scores", "features"):
            return []
        with _LOADING:
            if not self._scorers:  # The list is filled in place, since all copies share it.
                named = [recipe.scorer] if recipe.rerank is None else [recipe.scorer, recipe.rerank]
                options = LoadOptions(
                    recipe.dtype, recipe.batch_size, recipe.truncate, self.startup
                )
                self._scorers[:] = [scorer_evidence(each, options) for each in named]
        if needs_cosines(self.selector) and not all(each.has_cosines for each in self._scorers):
            raise InputError(
                f"{label(self.selector)} needs a dual encoder, such as siglip2 or clip"
            )
        return self._scorers

    def describe(self, selection: bool = True) -> dict[str, Any]:
        """Returns the settings as JSON values that differ whenever the results could.

        A run records them, and resumes only if they are unchanged. If `selection` is false, only
        the settings that affect the scores are included.
        """
        recipe = self.recipe
        skipped = NEUTRAL if selection else NEUTRAL + SELECTION_ONLY
        settings = {field.name: getattr(recipe, field.name) for field in dataclasses.fields(recipe)}
        settings |= vars(settings.pop("sampling")) | saved.describe(self.selector)
        del settings["scorer"], settings["dtype"]  # Both are in the model's identity.
        settings["budget"] = self.count
        models = [scorer.provenance for scorer in self.scorers]
        settings["model"], settings["rerank"] = [*models, None, None][:2]
        settings["truncate"] = self.scorers[0].truncate if models else None
        settings["shortlist"] = recipe.shortlist if settings["rerank"] else None
        settings["evidence"] = {e.name: e.provenance for e in self.further_evidence} or None
        custom = {e.name: e.WEIGHT for e in self.further_evidence if not plugins.is_ours(type(e))}
        changed = {name: weight for name, weight in custom.items() if weight != Evidence.WEIGHT}
        settings["weights"] = changed or None
        # The entries "speech" and "evidence" already identify these two models.
        del settings["whisper"], settings["ocr"]
        settings["speech"] = self.transcriber and self.transcriber.provenance
        settings["subtitles"] = None if recipe.subtitles == "none" else str(recipe.subtitles)
        if recipe.sentences == "none" or not (recipe.ocr or recipe.speech or settings["subtitles"]):
            settings["sentences"] = None
        if recipe.planner == "none" or (selection and not reads_facets(self.selector)):
            settings["planner"] = None
        elif plugins.is_reference(recipe.planner):
            settings["planner"] = plugins.identify(plugins.load(str(recipe.planner)))
        if callable(recipe.decoder):
            settings["decoder"] = plugins.identify(recipe.decoder)
        settings["plugins"] = plugin_state.fingerprint(self._users_code(selection))
        kept = {name: value for name, value in settings.items() if name not in skipped}
        return {name: saved.plain(value) for name, value in kept.items() if value is not None}

    def _users_code(self, selection: bool) -> list[Any]:
        """Returns the recipe's plug-ins whose code must be hashed to notice that it has changed.

        A run does not resume after such a change. They are the scorers and kinds of evidence that
        declare no `identity` (a version text), and any function given as planner or decoder. If
        `selection` is true, the selector's code and its callable parameters are included too.
        """
        custom = [each for each in self.scorers if isinstance(each, CustomScorer)]
        found: list[Any] = [each.scorer for each in custom if each.identity is None]
        found += [each for each in self.further_evidence if each.identity is None]
        for code in (self.recipe.planner, self.recipe.decoder):
            code = plugins.load(str(code)) if plugins.is_reference(code) else code
            found += [code] if callable(code) else []
        if selection:
            found += code_in(self.selector)
        return found
