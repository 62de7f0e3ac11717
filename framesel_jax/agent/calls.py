"""Runs tool calls in the background, so that a slow one outlives the request that began it.

The agent collects the result by repeating the call with the same arguments.
"""

import concurrent.futures
import math
import threading
import time
from collections.abc import Callable

from framesel_jax.agent.tools import Reply
from framesel_jax.pipeline.engine.progress import Callback
from framesel_jax.support import hardware

# A result that is not collected within this time is dropped, because it may be stale.
KEPT_SECONDS = 300


class Call:
    """One tool call, which runs `work` on a background thread and gives it a progress callback.

    Attributes:
      future: the future that receives the result or the error.
      stages: the progress of each stage of the work, as (done, total) by the stage's name.
      ended: the `time.monotonic` at which the work ended, or infinity while it runs.
    """

    def __init__(self, work: Callable[[Callback], Reply]) -> None:
        self.future: concurrent.futures.Future[Reply] = concurrent.futures.Future()
        self.stages: dict[str, tuple[int, int]] = {}
        self.ended = math.inf
        threading.Thread(
            target=hardware.with_assumed_hardware(self._run), args=[work], daemon=True
        ).start()

    def _run(self, work: Callable[[Callback], Reply]) -> None:
        try:
            self.future.set_result(work(self._report))
        except Exception as error:
            self.future.set_exception(error)
        self.ended = time.monotonic()

    def _report(self, stage: str, done: int, total: int) -> None:
        self.stages = self.stages | {stage: (done, total)}

    def status(self) -> str:
        """Returns the progress message that the agent gets when the work is not done in time."""
        parts = [
            f"{stage.lower()} {done} of {total}" for stage, (done, total) in self.stages.items()
        ]
        doing = f" ({', '.join(parts)})" if parts else ""
        return f"Still working{doing}. The work goes on: call again with the same arguments."


class Calls(dict[str, Call]):
    """The calls whose results have not been collected yet, keyed by their tool and arguments."""

    def join(self, key: str, work: Callable[[Callback], Reply]) -> Call:
        """Returns the existing call with this `key`, or else starts `work` as a new one."""
        oldest = time.monotonic() - KEPT_SECONDS
        for stale in [each for each, call in self.items() if call.ended < oldest]:
            del self[stale]
        if key not in self:
            self[key] = Call(work)
        return self[key]
