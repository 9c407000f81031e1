from typing import Any

import click

from strips_learn.cli import options, rule_options
lazy from strips_learn.api.rules import check
lazy from strips_learn.cli.progress import show_status_line
lazy from strips_learn.cli.status_file import report_status
lazy from strips_learn.cli.views.rules import show_check_result


@click.command("check")
@rule_options.domain
@rule_options.problems
@click.option(
    "--rules", type=options.PATH, required=True, metavar="FILE", help="Goal rules, a sketch or a policy."
)
@click.option(
    "--width",
    type=click.IntRange(0),
    metavar="K",
    help="The largest width allowed; 0 checks a policy.  [default: 2]",
)
@click.option("--all-states", is_flag=True, help="Start from every state that can reach the goal.")
@options.time_limit
@rule_options.max_states
@options.as_json
def command(as_json: bool, **settings: Any) -> None:
    """Test rules for width, dead ends, cycles and termination."""
    with show_status_line("checking") as show:
        result = check(progress=show, **rule_options.drop_unset_options(**settings))
    show_check_result(result, as_json)
    report_status(result.status)
    click.get_current_context().exit(0 if result.passed else 1)
