"""`learn`: trains a selector on labelled curves, and saves it with its figures."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from framesel_jax.ablation import migrate, records, training_data
from framesel_jax.ablation.provenance import RECORD, fingerprint
from framesel_jax.ablation.store import Store
from framesel_jax.learning import data
from framesel_jax.learning.options import Training
from framesel_jax.learning.train import train, untrained
from framesel_jax.selectors.base import Selector
from framesel_jax.selectors.saved import SELECTOR_FILE, save_selector
from framesel_jax.selectors.wfs import WFS
from framesel_jax.support import files
from framesel_jax.support.errors import check_keywords
from framesel_jax.support.outputs import OutputFolder

PICTURE = "kernel.png"
WRITTEN = (SELECTOR_FILE, RECORD, PICTURE, records.name("learn"))
_log = logging.getLogger(__name__)


def learn(
    store: Store | files.PathLike,
    method: str = Training.method,
    out: files.PathLike | None = None,
    **options: Any,
) -> Selector:
    """Trains a selector on the questions that have evidence spans, and returns it.

    Rows whose split is "test" are never used.

    Args:
      store: a score store, its folder, or a file of curves.
      method: "wfs" or "auto".
      out: a folder for the selector, its validation figures and a picture of its wavelet.
      options: any other field of `Training`, such as `objective`, `budget`, `steps` or `seed`.
    """
    check_keywords(options, Training)
    training = Training(method, **options)
    source = store.folder if isinstance(store, Store) else Path(store).expanduser()
    folder = out and OutputFolder(
        Path(out).expanduser(), "learn", WRITTEN, migrate.training_outputs
    )
    start = untrained(training)
    dataset = training_data.load(store if isinstance(store, Store) else source, start.READS or ())
    curves, validation = dataset.training_and_validation(training.seed)
    _log.info("Training on %d curves, validating on %d", len(curves.spans), len(validation.spans))
    learned = train(curves, validation, training, weights=dataset.weights)
    if not folder:
        return learned

    compared = {"paper's WFS": WFS(), "before": start, "after": learned}
    figures = {
        name: data.evaluate(each, validation, training.budget) for name, each in compared.items()
    }
    splits = training_data.TRAINING_SPLITS + training_data.VALIDATION_SPLITS
    used = {fingerprint(question) for question in dataset.questions if question.split in splits}
    record = {"source": source.name, **vars(training), "validation": figures}
    given = {"store": store, "method": method, "out": out, **options}
    with folder.writing() as staging:
        records.write(staging, [records.describe("learn", given)])
        save_selector(learned, staging)
        files.write_json(staging / RECORD, record | {"questions": sorted(used)}, indent=2)
        if isinstance(start, WFS) and isinstance(learned, WFS):
            from framesel_jax.learning import plot

            plot.draw(start, learned, int(np.median(curves.timelines.length)), staging / PICTURE)
    return learned
