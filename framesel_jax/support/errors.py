"""The errors that a user can cause, and the limits past which input is refused."""

import dataclasses
import numbers
from collections.abc import Collection

MAX_BATCH_SIZE = 1024
MAX_BUDGET = 16_384
MAX_CANDIDATES = 1_000_000
MAX_DURATION_HOURS = 100
MAX_FACETS = 12
MAX_FRAME_PIXELS = 8192 * 8192
MAX_QUERY_CHARACTERS = 10_000


class FrameselError(Exception):
    """The base of every error that a user can cause. Its message is one line naming the cause."""


class InputError(FrameselError, ValueError):
    """An argument, array or data file is not usable."""


class VideoError(FrameselError):
    """A video is missing, damaged or not a video."""


class DamagedFrame(VideoError):
    """A frame lies in a damaged part of a video. The rest of the video can still be read."""


class ModelError(FrameselError):
    """A model cannot be reached or is not a supported checkpoint."""


class UnusableReply(ModelError):
    """A model answered, but its reply was empty, cut off or a refusal."""


class DroppedImages(ModelError):
    """A model server silently ignores some of the images in a request.

    `images` is the smallest number of images in a request with which that was seen to happen.
    """

    def __init__(self, message: str, images: int) -> None:
        super().__init__(message)
        self.images = images


def check_budget(budget: int) -> int:
    """Returns `budget`, the number of frames to pick, as a Python int.

    It raises an `InputError` unless the budget is a whole number from 1 to `MAX_BUDGET`.
    """
    if isinstance(budget, bool) or not isinstance(budget, numbers.Integral):
        raise InputError(f"budget must be a whole number (static under jit), got {budget!r}")
    if not 1 <= budget <= MAX_BUDGET:
        raise InputError(f"budget must be between 1 and {MAX_BUDGET}, got {budget}")
    return int(budget)


def check_batch_size(size: int | None, devices: int = 1) -> None:
    """Raises an `InputError` unless `size`, the number of frames in a model's batch, is allowed.

    It may be None, or a whole number from 1 to `MAX_BATCH_SIZE` times the number of `devices`.
    """
    most = MAX_BATCH_SIZE * devices
    if size is not None and not (isinstance(size, numbers.Integral) and 1 <= size <= most):
        raise InputError(f"batch_size must be a whole number from 1 to {most}, got {size!r}")


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Raises an `InputError` if `value`, given for the option `name`, is not one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"unknown {name} {value!r}; choose from {', '.join(choices)}")


def check_keywords(given: Collection[str], *kinds: type) -> None:
    """Raises an `InputError` if a keyword name in `given` is not a field of a dataclass in `kinds`.

    The message suggests the closest field's name, or else lists them all.
    """
    known = [field.name for kind in kinds for field in dataclasses.fields(kind)]
    for name in (name for name in given if name not in known):
        import difflib  # It is imported only on the way to an error, so that --help stays quick.

        close = difflib.get_close_matches(name, known, 1)
        advice = f"did you mean {close[0]}?" if close else f"choose from {', '.join(known)}"
        raise InputError(f"there is no setting {name!r}; {advice}")


def check_query(query: object) -> str:
    """Returns `query` if it is valid text that is neither blank nor too long, or refuses it."""
    if not isinstance(query, str):
        raise InputError(f"a query must be text or an image, got {type(query).__name__}")
    if not query.strip():
        raise InputError("the query is empty")
    if len(query) > MAX_QUERY_CHARACTERS:
        raise InputError(
            f"the query has {len(query)} characters; the limit is {MAX_QUERY_CHARACTERS}"
        )
    try:
        query.encode()
    except UnicodeEncodeError:
        raise InputError("the query is not valid Unicode; check the terminal's encoding") from None
    return query


def first_line(error: BaseException) -> str:
    """Returns the first line of an error's message, or its type's name if it has no message."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


def explain(error: BaseException) -> str:
    """Describes any error in one line, with its type in front unless it is a `FrameselError`."""
    if isinstance(error, FrameselError):
        return str(error)
    return f"{type(error).__name__}: {first_line(error)}"
