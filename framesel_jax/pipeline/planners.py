"""Planners, which split a question into facets: by rules, a language model or a function."""

import json
import logging
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from framesel_jax.chat.models import MAX_TOKENS, ChatModel, Server, without_thinking
from framesel_jax.pipeline.cache import Cache
from framesel_jax.questions.facet import Facet, FacetLike
from framesel_jax.questions.query import Query
from framesel_jax.support import plugins
from framesel_jax.support.errors import MAX_FACETS, InputError, UnusableReply

# A planner takes a question's text, and returns a `Query` or a list of its facets.
Planner = Callable[[str], Query | Sequence[FacetLike]]
INSTRUCTION = f"""\
Split the question below into the things that must be found in a video to answer it. Do not answer
it. Reply with one JSON object and nothing else:

{{"facets": [{{"text": "...", "quoted": false, "relation": null}}],
 "overview": false, "count": false}}

- Give one facet, up to {MAX_FACETS}, for each separate scene, object or event, also those that
  only the options name. Its text is a short English caption of what is seen.
- For words that are spoken or written, copy them exactly, in their own language, and set "quoted".
- Set "relation" to "before" or "after" if the answer lies on that side of the facet.
- For a time in the video, add "span": [first second, last second]. For a place such as its start or
  end, add "position": [from, to] in shares of its length, such as [0, 0] or [1, 1].
- Set "overview" if it asks about the video as a whole, and "count" if it asks how often.

Question: """
_log = logging.getLogger(__name__)


def make_planner(
    planner: str | Planner, server: str | None, cache: Cache | None
) -> Callable[[Query], Query]:
    """Returns a function that adds the facets to a query.

    That function leaves a query unchanged if it already has facets or is an image.

    Args:
      planner: "rules", "none", the name of a language model on the `server`, or a function, which
        may be given as FILE.py:NAME.
      server: an OpenAI-compatible base URL. Only a language model needs one.
      cache: where a language model's replies are kept, or None.
    """
    found = plugins.instance(planner)
    if isinstance(found, str) and found not in ("rules", "none"):
        if not server:
            raise InputError(
                f"the planner {found!r} needs a --server; or give rules, none or FILE.py:NAME"
            )
        found = ChatPlanner(found, Server(found, server), cache)
    elif not isinstance(found, str) and not callable(found):
        raise InputError(f"a planner must be a name or a function, got {planner!r}")

    def plan(query: Query) -> Query:
        if query.facets or query.image is not None or found == "none":
            return query
        if found == "rules":
            planned = Query.parse(query.text, query.options)
        else:
            planned = _as_query(query.text, found(query.text), plugins.name_of(found))
        overview = query.overview or planned.overview
        count = query.count or planned.count
        return Query(query.text, planned.facets or [Facet(query.text)], overview, count)

    return plan


def _as_query(text: str, planned: Any, name: str) -> Query:
    """Returns the question `text` as a `Query` with the facets that a planner found in it.

    `planned` is what the planner returned: a `Query`, which is returned as it is, or a list or
    tuple of facets. Anything else raises an `InputError` that mentions the planner's `name`.
    """
    if not isinstance(planned, Query | list | tuple):
        raise InputError(f"the planner {name} must return a Query or a list, got {planned!r}")
    return planned if isinstance(planned, Query) else Query(text, planned)


class ChatPlanner:
    """A planner that asks a language model for the facets, once for each question.

    If the model's reply is not a usable plan, it logs a warning and splits the question by rules.
    """

    def __init__(self, name: str, model: ChatModel, cache: Cache | None) -> None:
        self._name, self._model, self._cache = name, model, cache
        self._plans: dict[str, Query] = {}

    def __call__(self, text: str) -> Query:
        if text not in self._plans:
            try:
                self._plans[text] = self._plan(text)
            except (UnusableReply, ValueError, KeyError, TypeError) as error:
                cause = str(error).partition(";")[0]
                _log.warning("%s gave no usable facets (%s); using the rules", self._name, cause)
                self._plans[text] = Query.parse(text)
        return self._plans[text]

    def _plan(self, text: str) -> Query:
        """Returns the question `text` as a `Query` with the facets that the language model lists.

        The model's reply is cached on disk if there is a cache, so that a question is sent only
        once.
        """
        key = ["planner", self._name, INSTRUCTION, text]
        entry = self._cache.entry(key, text[:80], f"planner {self._name}") if self._cache else None
        for shard in entry.read("reply") if entry else ():
            return _read_plan(text, shard["utf8"].tobytes().decode())
        reply = self._model.reply([INSTRUCTION + text], MAX_TOKENS).text
        plan = _read_plan(text, reply)
        if entry:
            entry.write("reply", {"utf8": np.frombuffer(reply.encode(errors="replace"), np.uint8)})
        return plan


def _read_plan(text: str, reply: str) -> Query:
    """Returns the question `text` with the facets of the first JSON object in a model's `reply`."""
    answer = without_thinking(reply)
    plan, _ = json.JSONDecoder().raw_decode(answer, max(answer.find("{"), 0))
    if not isinstance(plan["facets"], list):
        raise TypeError("the facets are not a list")
    facets: list[Any] = [
        {name: value for name, value in facet.items() if value not in (None, "none", "null")}
        if isinstance(facet, dict)
        else facet
        for facet in plan["facets"][:MAX_FACETS]
    ]
    return Query(text, facets, plan.get("overview") is True, plan.get("count") is True)
