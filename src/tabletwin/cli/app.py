"""The list of commands."""

from importlib import import_module
from typing import Annotated

import typer

from tabletwin.version import __version__

# Plain help: drawing it with Rich would double the time that it takes.
app = typer.Typer(add_completion=False, rich_markup_mode=None)

for name in ("demo", "synth", "fit", "sample", "audit", "clean", "rank", "schema"):
    app.command()(getattr(import_module(f"tabletwin.cli.commands.{name}"), name))


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"tabletwin {__version__}")
        raise typer.Exit


@app.callback(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
def tabletwin(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Make a synthetic twin of a table, audit it, and rank a table's features.

    New here? Run `tabletwin demo`. Exit status: 0 done, 1 a --fail-on gate tripped, 2 bad input.
    """
