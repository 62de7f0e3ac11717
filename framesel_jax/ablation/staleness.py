"""Notices when the store or the videos of a sweep or batch have changed since it picked frames."""

import contextlib
import logging
from collections.abc import Iterable

from framesel_jax.ablation.datasets.question import VideoFolder, line_up
from framesel_jax.ablation.runs import Run
from framesel_jax.ablation.store import Store
from framesel_jax.support import files
from framesel_jax.support.errors import FrameselError, VideoError

_log = logging.getLogger(__name__)


def changed_curves(run: Run, store: Store) -> int:
    """Counts the `run`'s questions whose curve in `store` has changed or gone since the run.

    The count is 0 if the run recorded no checksums of its curves.
    """
    if not run.checksums:
        return 0
    identities = line_up(store.questions)
    now = {identities[curve.position]: curve.checksum for curve in store.curves(())}
    pairs = zip(line_up(run.questions), run.checksums, strict=True)
    return sum(then >= 0 and now.get(identity) != then for identity, then in pairs)


def warn_of_changed_stores(runs: Iterable[Run]) -> None:
    """Logs a warning for each store that has other scores than when it was swept.

    A store that is gone is no cause for one, since the keyframe files do not need it.
    """
    for folder, run in {run.store: run for run in runs if run.store}.items():
        with contextlib.suppress(FrameselError):
            if count := changed_curves(run, Store(folder)):
                changed = f"the scores of {count} questions in {folder} have changed"
                _log.warning("%s since %s was written; run `sweep` again", changed, run.path.parent)


def replaced_videos(runs: Iterable[Run], videos: VideoFolder) -> dict[tuple[str, str], str]:
    """Returns an error for each video that was replaced after frames were picked from it.

    The keys are (the folder of the run's file, the video's name). A different file in another place
    may be a smaller copy on purpose, so it gets only a warning.
    """
    errors, copies = {}, set()
    for folder, run in {str(run.path.parent): run for run in runs}.items():
        for name in {question.video for question in run.questions} & run.videos.keys():
            with contextlib.suppress(VideoError):  # A missing video is reported when it is needed.
                path, source = videos.find(name), run.videos[name]
                if files.matches(path, source.stamp):
                    continue
                if source.path == str(path.resolve()):
                    errors[folder, name] = f"{name} was replaced after its frames were picked"
                else:
                    copies.add(name)
    if copies:
        example = f"{len(copies)} of the videos, such as {min(copies)},"
        _log.warning("%s are not the files that the frames were picked from", example)
    return errors
