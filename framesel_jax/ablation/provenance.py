"""Finds the questions that a learned selector was trained on, so that tables can warn of them."""

import logging
from collections.abc import Sequence
from pathlib import Path

from framesel_jax.ablation import migrate
from framesel_jax.ablation.datasets.question import Question
from framesel_jax.ablation.store import Store
from framesel_jax.support import files

RECORD = "training.json"
_log = logging.getLogger(__name__)


def fingerprint(question: Question) -> str:
    """Returns a question's short hash, which is the same in a file of curves and in any store."""
    return files.fingerprint(question.identity, question.evidence)[:12]


def trained_on(settings: Sequence[str], store: Store) -> dict[str, int]:
    """Returns how many of the store's questions each learned setting was trained on, and warns.

    A setting is learned if it names an output folder of `learn`. Counts of 0 are left out.
    """
    counts = {}
    for setting in settings:
        if (path := Path(setting.partition(",")[0]).expanduser() / RECORD).is_file():
            record = files.read_json(path)
            seen = set(
                record.get("questions") or map(fingerprint, migrate.trained_on(record, store))
            )
            if count := sum(fingerprint(question) in seen for question in store.questions):
                _log.warning(
                    "%s was trained on %d of these questions; see --subset", setting, count
                )
                counts[setting] = count
    return counts
