"""Older repositories hold safetensors only in a pull request from the hub's own bot."""

import time
from collections.abc import Callable, Iterator, Sequence
from http import HTTPStatus
from typing import TypeVar

Result = TypeVar("Result")

BOT = "SFconvertbot"
RETRY_SECONDS = (1, 4, 16)
_PASSING = {HTTPStatus.TOO_MANY_REQUESTS, *range(500, 600)}
_ABSENT = {HTTPStatus.NOT_FOUND, HTTPStatus.GONE}


def status_of(error: BaseException) -> int | None:
    """The HTTP status behind one of the hub client's errors, if there is one."""
    status = getattr(getattr(error, "response", None), "status_code", None)
    return status or (status_of(error.__cause__) if error.__cause__ else None)


def patiently(request: Callable[[], Result]) -> Result | None:
    """`request()`, tried again while the hub is busy; None if what it asks for does not exist."""
    for pause in (*RETRY_SECONDS, None):
        try:
            return request()
        except Exception as error:  # The hub's HTTP client has its own error types.
            if status_of(error) in _ABSENT:
                break
            if pause is None or status_of(error) not in _PASSING:
                raise
            time.sleep(pause)
    return None


def converted_commits(name: str, revision: str, pickles: Sequence[str]) -> Iterator[str]:
    """Yields the commits in which the bot converted the very `pickles` that `revision` has."""
    import huggingface_hub as hub

    api = hub.HfApi()

    def hashes(commit: str) -> list[str | None]:
        urls = [hub.hf_hub_url(name, file, revision=commit) for file in pickles]
        found = [patiently(lambda: hub.get_hf_file_metadata(url)) for url in urls]  # noqa: B023
        return [each.etag if each else None for each in found]

    requests = patiently(
        lambda: list(api.get_repo_discussions(name, author=BOT, discussion_type="pull_request"))
    )
    for request in requests or ():
        commits = patiently(lambda: api.list_repo_commits(name, revision=request.git_reference))  # noqa: B023
        if not commits or len(commits) < 2:  # A closed request's ref may be gone.
            continue
        # Main may have moved on since, through changes that leave the weights alone.
        if commits[1].commit_id == revision or (
            all(ours := hashes(revision)) and ours == hashes(commits[1].commit_id)
        ):
            yield commits[0].commit_id
