"""Finds safetensors weights for Hugging Face repositories that publish only PyTorch pickles.

Such older repositories hold safetensors only in a pull request from the hub's conversion bot.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from http import HTTPStatus
from typing import TypeVar

Result = TypeVar("Result")

BOT = "SFconvertbot"
RETRY_SECONDS = (1, 4, 16)
_TEMPORARY_STATUSES = {HTTPStatus.TOO_MANY_REQUESTS, *range(500, 600)}
_NOT_FOUND_STATUSES = {HTTPStatus.NOT_FOUND, HTTPStatus.GONE}


def status_of(error: BaseException) -> int | None:
    """Returns the HTTP status code in a Hugging Face client's `error` or its causes, or None."""
    status = getattr(getattr(error, "response", None), "status_code", None)
    return status or (status_of(error.__cause__) if error.__cause__ else None)


def with_retries(request: Callable[[], Result]) -> Result | None:
    """Calls `request`, a request to the Hugging Face Hub, and returns its result.

    After HTTP status 429 or 5xx it tries again, once after each pause in `RETRY_SECONDS`. It
    returns None if what was requested does not exist. Any other error is raised, as is that of the
    last try.
    """
    for pause in (*RETRY_SECONDS, None):
        try:
            return request()
        except Exception as error:  # The hub's HTTP client has its own error types.
            if status_of(error) in _NOT_FOUND_STATUSES:
                break
            if pause is None or status_of(error) not in _TEMPORARY_STATUSES:
                raise
            time.sleep(pause)
    return None


def converted_commits(name: str, revision: str, pickles: Sequence[str]) -> Iterator[str]:
    """Yields the ids of commits that hold a safetensors conversion of a model's weights.

    They come from the pull requests that Hugging Face's conversion bot opened in the repository
    `name`. `pickles` are the names of the PyTorch weight files. A commit counts only if it was made
    from files that are identical to those at the commit `revision`.
    """
    import huggingface_hub as hub

    api = hub.HfApi()

    def hashes(commit: str) -> list[str | None]:
        urls = [hub.hf_hub_url(name, file, revision=commit) for file in pickles]
        found = [with_retries(lambda: hub.get_hf_file_metadata(url)) for url in urls]  # noqa: B023
        return [each.etag if each else None for each in found]

    pull_requests = with_retries(
        lambda: list(api.get_repo_discussions(name, author=BOT, discussion_type="pull_request"))
    )
    for request in pull_requests or ():
        commits = with_retries(lambda: api.list_repo_commits(name, revision=request.git_reference))  # noqa: B023
        if not commits or len(commits) < 2:  # A closed request's ref may be gone.
            continue
        # The main branch may have moved on since the conversion without changing the weights.
        if commits[1].commit_id == revision or (
            all(wanted := hashes(revision)) and wanted == hashes(commits[1].commit_id)
        ):
            yield commits[0].commit_id
