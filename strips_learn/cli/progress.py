"""One line of progress on a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

lazy from rich.console import Console
lazy from rich.live import Live
lazy from rich.spinner import Spinner
lazy from rich.text import Text


@contextmanager
def show_status_line(activity: str) -> Iterator[Callable[[str], None]]:
    """Provide a callback that sets the text beside a spinner. It is a no-op unless stderr is a terminal."""
    if not sys.stderr.isatty():
        yield lambda text: None
        return
    spinner, console, latest = Spinner("dots"), Console(stderr=True), [""]

    def render_spinner() -> Spinner:
        spinner.text = Text(f"{activity} {latest[0]}")
        return spinner

    with Live(get_renderable=render_spinner, console=console, transient=True, redirect_stdout=False):
        yield lambda text: latest.__setitem__(0, text)
