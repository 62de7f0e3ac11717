"""Loading of a scorer, given as a name, a path or an object, as a kind of evidence."""

import functools
import os
import threading

from framesel_jax.encoders.hub import Repository
from framesel_jax.encoders.loading import load
from framesel_jax.encoders.scorer import LoadOptions, PretrainedScorer
from framesel_jax.pipeline.evidence.custom_scorer import CustomScorer, Scorer
from framesel_jax.pipeline.evidence.dual import Dual
from framesel_jax.pipeline.evidence.itm import ITM
from framesel_jax.pipeline.evidence.scorer import ScorerEvidence
from framesel_jax.support import files, hardware, plugins

_loading = threading.Lock()


def scorer_evidence(scorer: files.PathLike | Scorer, options: LoadOptions) -> ScorerEvidence:
    """Returns `scorer` wrapped as a kind of evidence, through which the pipeline scores frames.

    `scorer` is a pretrained model's name or folder, which is loaded with `options`, or the user's
    own scorer, as an object or FILE.py:NAME. The last two models given by name stay loaded.
    """
    found = plugins.instance(scorer)
    if isinstance(found, str | os.PathLike):
        name = os.fspath(found)
        with _loading:
            found = _load(name, options, Repository(name).revision(), hardware.current())
    # `Dual` and `ITM` never call `score`, so they are used only if it has not been overridden.
    if getattr(getattr(found, "score", None), "__func__", None) is PretrainedScorer.score:
        return Dual(found) if found.is_dual else ITM(found)
    return CustomScorer(found, options.batch_size)


@functools.lru_cache(maxsize=2)
def _load(name: str, options: LoadOptions, *key: object) -> PretrainedScorer:
    """Loads the pretrained scorer `name` with `options`. The last two results are remembered.

    The values in `key`, such as the model's revision and the hardware, are not passed on. They only
    make the model load again when they change.
    """
    return load(name, options)
