from pathlib import Path
from typing import Annotated

from typer import Option

from tabletwin.cli import options
from tabletwin.cli.outputs import check_outputs
from tabletwin.cli.progress import showing_progress
from tabletwin.cli.streams import announce, say_notes
from tabletwin.cli.table_options import TableOptions, reads_tables


@reads_tables
def fit(
    real: options.Real,
    *,
    out: Annotated[Path, Option(metavar="MODEL", help="The model file to write.")],
    generator: Annotated[
        str, Option(metavar="NAME", help=f"{options.GENERATOR_NAMES}.", show_default=False)
    ] = "trees",
    target: options.Target = None,
    analysis: options.Analyses = None,
    option: options.GeneratorOptions = None,
    seed: options.Seed = 0,
    reading: TableOptions,
) -> None:
    """Learn a table, and save the model.

    `sample` draws rows from it. The model file is as confidential as the data, and only you can
    read it.
    """
    settings = options.split_assignments("--option", option)
    check_outputs([real, reading.schema], [out])
    with showing_progress("Learning the table"):
        from tabletwin.synthesis.model import fit_model

        table = reading.load(real, seed)
        model = fit_model(
            table, generator, settings, target, seed, whole=table, analyses=analysis or ()
        )
        model.save(out)
    say_notes([*table.notes, *model.notes])
    announce({"the model": out})
