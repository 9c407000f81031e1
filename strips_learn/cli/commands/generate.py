from pathlib import Path
lazy import json

import click

from strips_learn.cli import options
lazy from strips_learn.api.simulators import builtin_domains, generate


@click.command("generate")
@click.argument("name", required=False)
@click.option("--out", type=options.PATH, metavar="DIR", help="The directory to write in.")
@options.as_json
def command(name: str | None, out: Path | None, as_json: bool) -> None:
    """Write a built-in domain and a problem as PDDL.

    NAME is as in 'delivery(20, 20, packages=30, seed=1)'. Without it, the domains are listed.
    """
    if name is None:
        domains = builtin_domains()
        calls = (
            f"{key}({', '.join(f'{k}={v}' for k, v in sizes.items())})" for key, sizes in domains.items()
        )
        click.echo(json.dumps(domains) if as_json else "\n".join(calls))
        return
    if out is None:
        raise click.UsageError("Missing option '--out'.")
    _, problem = generate(name, out=out)
    files = {"domain": str(out / "domain.pddl"), "problem": str(out / f"{problem.name}.pddl")}
    click.echo(json.dumps(files) if as_json else "\n".join(files.values()))
