"""Work that goes on when its caller stops waiting, for the same call to pick up later."""

import concurrent.futures
import math
import threading
import time
from collections.abc import Callable

from framesel_jax.agent.tools import Reply
from framesel_jax.pipeline.engine.progress import Callback
from framesel_jax.support import hardware

# A result that nobody comes back for in this time may be stale.
KEPT_SECONDS = 300


class Call:
    """Does `work` on a thread of its own.

    Attributes:
      future: its result.
      stages: how much of each is done, of how much.
      ended: when, by the monotonic clock.
    """

    def __init__(self, work: Callable[[Callback], Reply]) -> None:
        self.future: concurrent.futures.Future[Reply] = concurrent.futures.Future()
        self.stages: dict[str, tuple[int, int]] = {}
        self.ended = math.inf
        threading.Thread(target=hardware.carried(self._run), args=[work], daemon=True).start()

    def _run(self, work: Callable[[Callback], Reply]) -> None:
        try:
            self.future.set_result(work(self._report))
        except Exception as error:
            self.future.set_exception(error)
        self.ended = time.monotonic()

    def _report(self, stage: str, done: int, total: int) -> None:
        self.stages = self.stages | {stage: (done, total)}

    def status(self) -> str:
        """What a caller is told who has waited long enough."""
        parts = [
            f"{stage.lower()} {done} of {total}" for stage, (done, total) in self.stages.items()
        ]
        doing = f" ({', '.join(parts)})" if parts else ""
        return f"Still working{doing}. The work goes on: call again with the same arguments."


class Calls(dict[str, Call]):
    """The calls whose results have not been handed over, by their arguments."""

    def join(self, key: str, work: Callable[[Callback], Reply]) -> Call:
        """The call that is under way, or else a new one."""
        oldest = time.monotonic() - KEPT_SECONDS
        for stale in [each for each, call in self.items() if call.ended < oldest]:
            del self[stale]
        if key not in self:
            self[key] = Call(work)
        return self[key]
