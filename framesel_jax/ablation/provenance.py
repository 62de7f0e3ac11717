"""Finds the questions that a learned selector was trained on, so that tables can warn of them."""

import logging
from collections.abc import Sequence
from pathlib import Path

from framesel_jax.ablation import migrate
from framesel_jax.ablation.datasets.question import Question
from framesel_jax.ablation.setting_data import Setting
from framesel_jax.ablation.store import Store
from framesel_jax.support import files

RECORD = "training.json"
_log = logging.getLogger(__name__)


def fingerprint(question: Question) -> str:
    """Returns a question's short hash, which is the same in a file of curves and in any store."""
    return files.fingerprint(question.identity, question.evidence)[:12]


def trained_on(settings: Sequence[Setting], store: Store) -> dict[str, int]:
    """Returns, by setting name, how many of the `store`'s questions its selector was trained on.

    It logs a warning for each such selector, since results on those questions are too optimistic.
    Settings with a count of 0 are left out. The name of a mean over several seeds is a key too,
    with the largest count among those seeds.
    """
    counts: dict[str, int] = {}
    by_folder = {each: _count(Path(each), store) for each in {s.folder for s in settings} if each}
    for setting in settings:
        if count := by_folder.get(setting.folder):
            for name in (setting.name, setting.over_seeds.name):
                counts[name] = max(count, counts.get(name, 0))
    return counts


def _count(folder: Path, store: Store) -> int:
    """Returns how many of the store's questions the selector in `folder` was trained on."""
    if not (path := folder.expanduser() / RECORD).is_file():
        return 0
    record = files.read_json(path)
    seen = set(record.get("questions") or map(fingerprint, migrate.trained_on(record, store)))
    if count := sum(fingerprint(question) in seen for question in store.questions):
        _log.warning("%s was trained on %d of these questions; see --subset", folder, count)
    return count
