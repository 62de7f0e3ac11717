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
    """One call of an MCP tool, run on a background thread so that it can outlast its request.

    `work` is the function that carries out the call. It is given a callback for its progress, and
    returns the tool's reply.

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
        """Returns the "Still working" reply for an agent whose tool call has not finished in time.

        It gives the progress of each stage, and tells the agent to repeat the call.
        """
        parts = [
            f"{stage.lower()} {done} of {total}" for stage, (done, total) in self.stages.items()
        ]
        doing = f" ({', '.join(parts)})" if parts else ""
        return f"Still working{doing}. The work goes on: call again with the same arguments."


class Calls(dict[str, Call]):
    """The MCP server's tool calls that are running, or whose results have not been collected.

    They are keyed by the tool's name and arguments, so an agent that repeats a slow call gets the
    result of the first one.
    """

    def join(self, key: str, work: Callable[[Callback], Reply]) -> Call:
        """Returns the tool call with this `key`, and starts it in the background if there is none.

        `key` encodes the tool's name and arguments. `work` carries out the call, given a progress
        callback. Calls that ended more than `KEPT_SECONDS` ago are forgotten first.
        """
        oldest = time.monotonic() - KEPT_SECONDS
        for stale in [each for each, call in self.items() if call.ended < oldest]:
            del self[stale]
        if key not in self:
            self[key] = Call(work)
        return self[key]
