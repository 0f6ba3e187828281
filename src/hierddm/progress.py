"""Progress on standard error: a bar in a terminal or notebook, and plain lines in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

type Report = Callable[[str, int, int], None]
"""report(what is happening, done, total). A total of 0 means unknown."""

SECONDS_BETWEEN_LINES = 15


def silent(stage: str, done: int, total: int) -> None:
    pass


@contextmanager
def progress_display(shown: bool = True) -> Iterator[Report]:
    if not shown:
        yield silent
        return
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True, markup=False, highlight=False)
    live = console.is_terminal or console.is_jupyter
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(*columns, console=console, transient=True, disable=not live) as bar:
        task, last_stage, last_time = bar.add_task("", total=None), "", 0.0

        def report(stage: str, done: int, total: int) -> None:
            nonlocal last_stage, last_time
            bar.update(task, description=stage, completed=done, total=total or None)
            due = stage != last_stage or time.monotonic() > last_time + SECONDS_BETWEEN_LINES
            if due and not live:
                console.print(f"{stage}: {done / total:.0%}" if done and total else stage)
                last_stage, last_time = stage, time.monotonic()

        yield report
