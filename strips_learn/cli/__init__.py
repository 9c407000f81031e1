"""The command line, which parses arguments, calls the API and prints the result."""

import importlib
import io
import signal
import sys
import warnings
from typing import Any

import click

from strips_learn import __version__
from strips_learn.cli.startup import configure_fast_startup
from strips_learn.cli.status_file import report_status
from strips_learn.errors import InputError, Interrupted, NoResult, Status

COMMANDS = {
    "check": "check",
    "evaluate-agent": "evaluate_agent",
    "experiment": "experiment",
    "explore": "explore",
    "generate": "generate",
    "graph": "graph",
    "learn-agent": "learn_agent",
    "learn-domain": "learn_domain",
    "learn-policy": "learn_policy",
    "learn-sketch": "learn_sketch",
    "learn-value-function": "learn_value_function",
    "plan": "plan",
    "rename": "rename",
    "report": "report",
    "scene-problem": "scene_problem",
    "score": "score",
    "solve": "solve",
    "verify": "verify",
    "what-if": "what_if",
}
"""The module in `cli.commands` that defines each command. It is imported on first use."""
COMMANDS_WITH_USER_CODE = ("evaluate-agent", "experiment", "explore", "learn-agent", "solve")


class CommandGroup(click.Group):
    """Loads commands from COMMANDS, and converts exceptions to exit codes."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in COMMANDS:
            return None
        return importlib.import_module(f"strips_learn.cli.commands.{COMMANDS[name]}").command

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):  # labels are any text, and the encoding may be narrow
            sys.stdout.reconfigure(errors="backslashreplace")
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        warnings.showwarning = lambda message, *_, **__: click.echo(f"warning: {message}", err=True)
        try:
            return super().invoke(ctx)
        except (InputError, NoResult) as error:
            message, status = str(error), error.status
            prefix, exit_code = ("error", 2) if isinstance(error, InputError) else ("no result", 1)
        except MemoryError:
            prefix, message, status, exit_code = "no result", "out of memory", Status.OUT_OF_MEMORY, 1
        except KeyboardInterrupt:
            prefix, message, status, exit_code = "no result", "interrupted", Interrupted.status, 1
        report_status(status)
        click.echo(f"{prefix}: {message}", err=True)
        ctx.exit(exit_code)


@click.group(cls=CommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
@click.pass_context
def main(ctx: click.Context) -> None:
    """Learn STRIPS domains from state graphs, learn policies and sketches from domains, and plan."""
    if ctx.invoked_subcommand not in COMMANDS_WITH_USER_CODE:
        configure_fast_startup()
