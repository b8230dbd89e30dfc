"""A progress bar for long work."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, TextIO

from starverify.analysis.batch.tasks import Task
from starverify.report.wording import share_text
from starverify.verification.result import Progress

if TYPE_CHECKING:
    import rich.progress

_QUIET_SECONDS = 0.5
_SECONDS_BETWEEN_DRAWS = 0.1


class ProgressBar:
    """The settled share of all the tasks, drawn on a terminal after half a second.

    It draws only when it is told of progress: a thread that redraws would make a fork unsafe.
    """

    def __init__(
        self, task_count: int, stream: TextIO, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._task_count = task_count
        self._stream = stream
        self._clock = clock
        self._next_draw = clock() + _QUIET_SECONDS
        self._finished = 0
        self._running: dict[Task, Progress] = {}
        self._display: rich.progress.Progress | None = None

    def update(self, task: Task, progress: Progress) -> None:
        self._running[task] = progress
        self._draw_if_due()

    def finish(self, task: Task) -> None:
        self._running.pop(task, None)
        self._finished += 1
        self._draw_if_due()

    def clear(self) -> None:
        """Take the bar off the screen, to make way for other output. It returns when it is due."""
        if self._display is not None:
            self._display.stop()
            self._display = None

    def _draw_if_due(self) -> None:
        now = self._clock()
        if now < self._next_draw:
            return
        self._next_draw = now + _SECONDS_BETWEEN_DRAWS
        if not (self._stream and self._stream.isatty()):
            return
        running = self._running.values()
        share = (self._finished + sum(each.settled for each in running)) / self._task_count
        if self._task_count > 1:
            detail = f"{self._finished} of {self._task_count} done"
        else:
            detail = f"{sum(each.stars for each in running)} stars"
        self._draw(share, f"{share_text(share)}  {detail}")

    def _draw(self, share: float, label: str) -> None:
        if self._display is None:
            self._display = _new_display(self._stream)
        (bar,) = self._display.task_ids
        self._display.update(bar, completed=share, description=label, refresh=True)


def _new_display(stream: TextIO) -> "rich.progress.Progress":
    # Short work never draws, and should not wait for rich to load.
    import rich.console
    import rich.progress

    console = rich.console.Console(file=stream)
    display = rich.progress.Progress(
        rich.progress.BarColumn(),
        rich.progress.TextColumn("{task.description}"),
        console=console,
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
        disable=not console.is_interactive,
    )
    display.add_task("", total=1)
    display.start()
    # rich hides the cursor, and a process that is killed would leave it hidden.
    console.show_cursor()
    return display
