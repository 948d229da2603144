from pathlib import Path
from typing import Annotated

from typer import Option

from tabletwin.cli import options
from tabletwin.cli.outputs import check_outputs
from tabletwin.cli.progress import showing_progress
from tabletwin.cli.streams import present
from tabletwin.cli.table_options import TableOptions, reads_tables


@reads_tables
def synth(
    real: options.Real,
    *,
    out: options.Folder = Path("twin"),
    model: Annotated[
        Path | None,
        Option(metavar="FILE", help="Save the model, outside --out. As confidential as the data."),
    ] = None,
    generator: Annotated[
        list[str] | None,
        Option(metavar="NAME", help=f"{options.GENERATOR_NAMES}. Of several, the best wins."),
    ] = None,
    rows: options.Rows = None,
    target: options.Target = None,
    known: options.Known = None,
    sensitive: options.Sensitive = None,
    analysis: options.Analyses = None,
    option: options.GeneratorOptions = None,
    seed: options.Seed = 0,
    reading: TableOptions,
) -> None:
    """Make a synthetic twin of a table, and audit it.

    Writes the synthetic table, report.html and audit.json. A fifth of the rows are held out
    to test privacy and prediction. The model is saved only with --model.
    """
    settings = options.split_assignments("--option", option)
    with showing_progress("Making the twin"):
        from tabletwin.api.output_folder import output_paths
        from tabletwin.api.synthesizing import synthesize
        from tabletwin.report.terminal import audit_view

        table = reading.load(real, seed)
        outputs = output_paths(out, table.origin.suffix).values()
        check_outputs([real, reading.schema], outputs, model=model)
        twin = synthesize(
            table,
            out,
            model=model,
            generators=options.split_names(generator) or ("trees",),
            rows=rows,
            target=target,
            known=options.split_names(known),
            sensitive=options.split_names(sensitive),
            analyses=analysis or (),
            seed=seed,
            options=settings,
        )
    audit = twin.audit.to_dict()
    present(audit, [*audit["notes"], *twin.folder_notes], audit_view(audit), twin.files)
