"""What a model is asked about recorded frames: the data set's prompt, with any subtitles."""

import functools
from collections.abc import Sequence
from pathlib import Path

from framesel_jax.ablation.datasets.benchmark import Benchmark
from framesel_jax.ablation.datasets.manifest import benchmark_of
from framesel_jax.ablation.datasets.question import Question, VideoFolder
from framesel_jax.ablation.datasets.runs import SETTINGS, Recorded, Run
from framesel_jax.ablation.datasets.subtitle_files import find_named, named_subtitles
from framesel_jax.ablation.journal import Request
from framesel_jax.support import files
from framesel_jax.video.readers import open_video
from framesel_jax.video.source import VideoSource
from framesel_jax.words.sources import SubtitleFile, transcripts
from framesel_jax.words.subtitles import Line


class Prompter:
    """Makes the requests for some `runs`.

    Args:
      subtitles: "none", "auto" or a folder; or None to have them if any run was picked with words.
    """

    def __init__(
        self, runs: Sequence[Run], videos: VideoFolder, subtitles: str | None, own: Benchmark | None
    ) -> None:
        self._videos, self._own, self._named = videos, own, subtitles is not None
        worded = [run for run in runs if any(frames.words for frames in run.frames)]
        self.subtitles = subtitles or (_used_by(worded[0]) if worded else "none")
        self._lines = functools.lru_cache(8)(self._read)

    def request(self, question: Question, frames: Recorded, max_tokens: int) -> Request:
        """For one question. Words that came from no subtitles stay with their frames."""
        benchmark = benchmark_of(question, self._own)
        plain = Request(question.video, frames, benchmark.prompt(question), max_tokens)
        if self.subtitles == "none":
            return plain._replace(frames=frames._replace(words=()))
        if not frames.indices or not (self._named or benchmark.lmms_task([question])):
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

    def _read(self, video: str, named: tuple[str, float] | None) -> list[Line]:
        folder = None if self.subtitles == "auto" else Path(self.subtitles).expanduser()
        file = find_named(named[0], named[1], self._videos, folder) if named else None
        found = transcripts(self._open(video), file or (SubtitleFile(folder) if folder else None))
        return max((each.lines for each in found), key=len, default=[])


def _used_by(run: Run) -> str:
    """The folder that its store or its batch took subtitles from, or "auto"."""
    progress = run.path.with_name(f"{run.path.name}.progress")
    for path, key in ((run.path.with_name(SETTINGS), "made"), (progress / SETTINGS, "settings")):
        named = files.read_json(path).get(key, {}).get("subtitles") if path.is_file() else None
        if named and Path(named).expanduser().is_dir():
            return str(named)
    return "auto"
