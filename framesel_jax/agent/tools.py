"""The tools that the server offers. An agent reads the public methods' docstrings."""

import difflib
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image

from framesel_jax.chat import sizing
from framesel_jax.chat.content import interleaved, shortened
from framesel_jax.library import walk
from framesel_jax.library.search import search_with
from framesel_jax.pipeline.engine.progress import Callback
from framesel_jax.pipeline.jobs import Job
from framesel_jax.pipeline.models import Models
from framesel_jax.pipeline.select import select_one
from framesel_jax.pipeline.transcript import read_lines
from framesel_jax.questions.query import Query
from framesel_jax.support.clock import parse_seconds, spans_text, time_code
from framesel_jax.support.errors import FrameselError, InputError, explain
from framesel_jax.support.files import lies_below
from framesel_jax.video.images import display_size, file_bytes
from framesel_jax.video.readers import open_video
from framesel_jax.video.source import VideoSource
from framesel_jax.words import passages
from framesel_jax.words.sidecars import sidecars

MAX_FRAMES, MAX_HITS, LISTED_VIDEOS, TRANSCRIPT_CHARACTERS = 32, 50, 50, 40_000
# With this limit, a reply's images stay under a megabyte as base64. Some clients refuse an image
# that is wider or taller than MAX_SIDE pixels.
MAX_JPEG_BYTES, MAX_SIDE = 650_000, 2000
# A tool's reply is a list of texts and JPEG files.
Reply = list[str | bytes]
# A time is a number of seconds, or a time code such as "1:30".
Time = float | str


class Tools:
    """The MCP tools with which an agent lists, searches, sees and reads the videos below `root`.

    Each public method is one tool. The server makes an instance for each call, and `report` is the
    callback that receives that call's progress.
    """

    def __init__(self, root: Path, models: Models, report: Callback) -> None:
        self._root, self._models, self._report = root, models, report

    def list_videos(self, folder: str = "", offset: int = 0) -> Reply:
        """Lists the videos with their lengths, 50 at a time from `offset`. Start here.

        `folder` limits it to those below one.
        """
        videos = walk.videos(self._inside(folder), self._root)
        offset = max(offset, 0)
        rows = [self._describe(each.path) for each in videos[offset : offset + LISTED_VIDEOS]]
        if offset + LISTED_VIDEOS < len(videos):
            rows.append(f"For more, give offset={offset + LISTED_VIDEOS}.")
        return ["\n".join([f"Videos: {len(videos)}.", *rows])]

    def search(
        self,
        query: str,
        top: int = 5,
        folder: str = "",
        speech: bool = False,
        screen_text: bool = False,
    ) -> Reply:
        """Finds the moments in all videos that best show or mention `query`. See them by frames_at.

        Pictures and subtitles are always searched. `speech` listens to the sound instead, and
        `screen_text` also reads the screens; both are slow the first time.
        """
        _check_count("top", top, MAX_HITS)
        models = self._models.with_words(speech, screen_text)
        found = search_with(
            models, self._inside(folder), [Query(query)], top, self._report, self._root
        )
        rows = []
        for hit in found.hits[0]:
            span = f"{time_code(hit.start, 0)} to {time_code(hit.end, 0)}"
            facts = f"{span}, by {hit.reason}, score {hit.score:.3f}"
            facts += ", a weak match" if hit.weak else ""
            rows.append(
                f"{self._name(hit.video)} at {time_code(hit.time)} ({facts}) {hit.words}".strip()
            )
        if found.failed:
            names = ", ".join(map(self._name, found.failed))
            rows.append(f"Could not be read: {shortened(names, 300)}")
        return ["\n".join(rows)]

    def select_frames(
        self,
        video: str,
        question: str = "",
        start: Time | None = None,
        end: Time | None = None,
        frames: int | None = None,
        speech: bool = False,
        screen_text: bool = False,
    ) -> Reply:
        """Gives the few frames of a video that best answer a question, with times and words.

        With no `question`, they are an overview. `start` and `end` limit the range: ask again
        around a moment to see more of it. `frames` is at most 32, and fewer frames are larger.
        `speech` and `screen_text` are as for search.
        """
        count = _check_count("frames", self._models.count if frames is None else frames, MAX_FRAMES)
        models = self._models.with_words(speech, screen_text).narrowed(count, start=start, end=end)
        job = Job(self._video(video), [question] if question.strip() else [], root=self._root)
        (found,) = select_one(job, models, self._report)
        summary = f"{len(found)} frames of a video that lasts {time_code(found.video.duration)}."
        if found.lost:
            summary += f" Damaged, and passed over: {spans_text(found.lost)}."
        return [summary, *found.interleaved(_jpegs(found.pil_images(MAX_SIDE)))]

    def frames_at(self, video: str, times: list[Time]) -> Reply:
        """Gives the frames of a video at up to 32 `times`. Fewer frames are larger."""
        _check_count("the number of times", len(times), MAX_FRAMES)
        opened = self._open(self._video(video))
        seconds = np.array([*map(parse_seconds, times)])
        if not ((seconds >= 0) & (seconds <= opened.duration)).all():
            raise InputError(
                f"a time is outside the video, which lasts {time_code(opened.duration)}"
            )
        # A time code is rounded to a hundredth of a second, perhaps to just before its frame.
        indices = np.unique(opened.on_screen(seconds + 0.005))
        pixels_each = (self._models.pixels or 0) / len(indices) or None
        wanted = [
            (index, display_size(opened, MAX_SIDE, pixels_each)) for index in indices.tolist()
        ]
        pictures = _jpegs(picture for _, picture in sizing.render(opened, wanted))
        return interleaved(opened.times[indices], pictures)

    def transcript(
        self,
        video: str,
        start: Time | None = None,
        end: Time | None = None,
        speech: bool = False,
        screen_text: bool = False,
    ) -> Reply:
        """Gives what is said in a video, or from `start` to `end`, with times.

        It comes from the subtitles. `speech` listens to the sound instead, and `screen_text` adds
        what is written on the screen.
        """
        models = self._models.with_words(speech, screen_text).narrowed(1, start=start, end=end)
        lines = read_lines(Job(self._video(video), root=self._root), models, self._report)
        rows = [shortened(passages.timed(line), TRANSCRIPT_CHARACTERS) for line in lines]
        if not rows:
            hint = "" if models.recipe.speech else " speech=true listens for them."
            return [f"No words were found.{hint}"]
        fitting = max(1, int((np.cumsum([*map(len, rows)]) <= TRANSCRIPT_CHARACTERS).sum()))
        if fitting < len(rows):
            rows[fitting:] = [f"For more, give start={lines[fitting].start:.2f}."]
        return ["\n".join(rows)]

    def _inside(self, name: str) -> Path:
        """Returns the path of the file or folder that the agent calls `name`, in the served folder.

        It raises an error if the path leads out of that folder.
        """
        path = self._root / name
        is_direct = path.is_relative_to(self._root) and ".." not in path.parts
        if not (is_direct and lies_below(path, self._root)):
            raise InputError(f"{name} is outside the root, or leads out of it")
        return path.resolve() if path.is_dir() else path

    def _video(self, name: str) -> Path:
        """Returns the path of the video that the agent calls `name`, in the served folder.

        Raises `InputError` if it leads out of that folder or does not exist. In the latter case,
        the message suggests the video with the most similar name, if there is one.
        """
        path = self._inside(name)
        if path.is_dir() and not all(lies_below(each, self._root) for each in path.iterdir()):
            raise InputError(f"{name} is outside the root, or leads out of it")
        if not path.exists():
            names = [self._name(each.path) for each in walk.videos(self._root, self._root)]
            by_stem = {Path(each).stem.lower(): each for each in names}
            near = difflib.get_close_matches(Path(name).stem.lower(), by_stem, 1, 0.4)
            hint = f"did you mean {by_stem[near[0]]}?" if near else "list_videos shows them all"
            raise InputError(f"there is no video {shortened(name, 100)}; {hint}")
        return path

    def _open(self, path: Path) -> VideoSource:
        models = self._models
        return open_video(
            path, models.recipe.decoder, salvage=models.recipe.salvage, startup=models.startup
        )

    def _name(self, path: Path) -> str:
        return path.relative_to(self._root).as_posix()

    def _describe(self, path: Path) -> str:
        try:
            video = self._open(path)
        except (FrameselError, OSError) as error:
            return f"{self._name(path)}: cannot be read ({shortened(explain(error), 200)})"
        has_subtitles = sidecars(path, None, self._root) or video.text_tracks()
        facts = {"sound": video.sound_tracks(), "subtitles": has_subtitles}
        known = [time_code(video.duration, 0), *(name for name, has in facts.items() if has)]
        return f"{self._name(path)}: {', '.join(known)}"


def _check_count(name: str, count: int, most: int) -> int:
    if not 1 <= count <= most:
        raise InputError(f"{name} must be from 1 to {most}, got {count}")
    return count


def _jpegs(images: Iterable[Image.Image]) -> list[bytes]:
    """Encodes `images` as JPEGs that take at most `MAX_JPEG_BYTES` in all.

    If they do not fit, it first lowers the quality, and then halves their size until they do.
    """
    pictures = list(images)
    quality = 85
    while True:
        jpegs = [file_bytes(picture, "JPEG", quality=quality) for picture in pictures]
        if sum(map(len, jpegs)) <= MAX_JPEG_BYTES:
            return jpegs
        if quality == 55:
            pictures = [each.reduce(2) for each in pictures]
        quality = 55
