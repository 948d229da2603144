from pathlib import Path
from typing import Annotated

from typer import Option

from tabletwin.cli import options
from tabletwin.cli.outputs import check_outputs
from tabletwin.cli.progress import showing_progress
from tabletwin.cli.reading import Reading, reads_tables
from tabletwin.cli.streams import present


@reads_tables
def synth(
    real: options.Real,
    *,
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write into.")] = Path("twin"),
    model: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Save the model here, outside --out. It is as confidential as the data.",
        ),
    ] = None,
    generator: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help=f"{options.GENERATOR_NAMES}. Give several to compare them and get the best.",
        ),
    ] = None,
    rows: options.Rows = None,
    target: options.Target = None,
    option: options.GeneratorOptions = None,
    seed: options.Seed = 0,
    reading: Reading,
) -> None:
    """Make a synthetic twin of a table, and audit it.

    Holds out a fifth of the rows, learns from the rest, and writes the synthetic table,
    report.html and audit.json. The model is saved only with --model.
    """
    settings = options.assignments("--option", option)
    with showing_progress("Making the twin"):
        from tabletwin.api.twinning import output_paths, synthesize
        from tabletwin.report.terminal import audit_view

        table = reading.load(real, seed)
        check_outputs([real, reading.schema], output_paths(table, out).values(), model=model)
        twin = synthesize(
            table,
            out,
            model=model,
            generators=options.listed(generator) or ("trees",),
            rows=rows,
            target=target,
            seed=seed,
            options=settings,
        )
    audit = twin.audit.to_dict()
    present(audit, [*audit["notes"], *twin.folder_notes], audit_view(audit), twin.files)
