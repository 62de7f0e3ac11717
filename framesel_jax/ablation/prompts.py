"""Builds the requests about recorded frames: the data set's prompt, with any subtitles."""

import functools
from collections.abc import Sequence
from pathlib import Path

from framesel_jax.ablation.datasets.benchmark import Benchmark
from framesel_jax.ablation.datasets.manifest import benchmark_of
from framesel_jax.ablation.datasets.question import Question, VideoFolder
from framesel_jax.ablation.datasets.recorded import Recorded
from framesel_jax.ablation.datasets.subtitle_files import find_named, named_subtitles
from framesel_jax.ablation.journal import Request
from framesel_jax.ablation.runs import SETTINGS, Run, progress_folder
from framesel_jax.support import files
from framesel_jax.video.readers import open_video
from framesel_jax.video.source import VideoSource
from framesel_jax.words.sources import SubtitleFile, transcripts
from framesel_jax.words.subtitles import Line


class Prompter:
    """A builder of the requests that ask a model about the frames of some `runs`.

    Args:
      subtitles: where to get subtitles: "none", "auto" or a folder. With None, subtitles are shown
        only if some run recorded words with its frames, and come from where that run got them.
      own: a user's benchmark, whose prompts replace the built-in ones.
    """

    def __init__(
        self, runs: Sequence[Run], videos: VideoFolder, subtitles: str | None, own: Benchmark | None
    ) -> None:
        self._videos, self._own = videos, own
        self._subtitles_requested = subtitles is not None
        runs_with_words = [run for run in runs if any(frames.words for frames in run.frames)]
        self.subtitles = subtitles or (
            _subtitle_source(runs_with_words[0]) if runs_with_words else "none"
        )
        self._lines = functools.lru_cache(8)(self._read_subtitles)

    def request(self, question: Question, frames: Recorded, max_tokens: int) -> Request:
        """Returns the request that asks `question` about the `frames`.

        Subtitles are laid out as the question's benchmark prescribes. If the video has none, the
        words that were recorded with the frames, such as recognised speech, stay with them.
        """
        benchmark = benchmark_of(question, self._own)
        plain = Request(question.video, frames, benchmark.prompt(question), max_tokens)
        if self.subtitles == "none":
            return plain._replace(frames=frames._replace(words=()))
        if not frames.indices or not (self._subtitles_requested or benchmark.lmms_task([question])):
            return plain
        lines = self._lines(question.video, named_subtitles(question))
        if not lines and any(frames.words):
            return plain
        times = frames.times or self._open(question.video).times[list(frames.indices)].tolist()
        gaps, prompt = benchmark.with_subtitles(question, times, lines)
        lead, *words = gaps or [""]
        return Request(
            question.video, frames._replace(words=tuple(words)), prompt, max_tokens, lead
        )

    def _open(self, video: str) -> VideoSource:
        return open_video(self._videos.find(video), salvage=True)

    def _read_subtitles(self, video: str, named: tuple[str, float] | None) -> list[Line]:
        """Returns the lines of the longest subtitle track of the video with the name `video`.

        `named` is the (file name, offset in seconds) of the subtitles that the manifest gives for
        it, or None if it gives none. Without any subtitles the list is empty.
        """
        folder = None if self.subtitles == "auto" else Path(self.subtitles).expanduser()
        file = find_named(named[0], named[1], self._videos, folder) if named else None
        found = transcripts(self._open(video), file or (SubtitleFile(folder) if folder else None))
        return max((each.lines for each in found), key=len, default=[])


def _subtitle_source(run: Run) -> str:
    """Returns the subtitle folder that the run's store or batch was made with, or else "auto"."""
    progress = progress_folder(run.path)
    for path, key in ((run.path.with_name(SETTINGS), "made"), (progress / SETTINGS, "settings")):
        named = files.read_json(path).get(key, {}).get("subtitles") if path.is_file() else None
        if named and Path(named).expanduser().is_dir():
            return str(named)
    return "auto"
