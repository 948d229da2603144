"""The guarantee that a finished fit has earned."""

from collections import defaultdict

from tabletwin.privacy.differential.curator import Curator
from tabletwin.privacy.differential.description import PublicDescription
from tabletwin.privacy.differential.guarantee import Guarantee, Spending
from tabletwin.tables.formats.text import JSON_LINES
from tabletwin.tables.origin import Origin
from tabletwin.wording import counted, quoted


def guarantee_of(public: PublicDescription, curator: Curator) -> Guarantee:
    accountant, costs = curator.accountant, defaultdict(list)
    for charge in accountant.charges:
        costs[charge.purpose].append(charge.rho / accountant.rho)
    spending = (Spending(purpose, len(own), round(sum(own), 4)) for purpose, own in costs.items())
    budget = accountant.budget
    return Guarantee(
        budget.epsilon,
        budget.delta,
        accountant.rho,
        public.entity,
        curator.cap,
        _public(public),
        tuple(spending),
    )


def _format(origin: Origin) -> str:
    if origin.is_untyped:
        return (
            "The file's format: its encoding and separator or its sheet, and which row, if any, "
            "is the header."
        )
    if origin.suffix.startswith(JSON_LINES):
        return "The file's format, and every key that any line has, in the order they first occur."
    return "The kind of file or frame, and the types and missing-value codes that it declares."


def _public(public: PublicDescription) -> tuple[str, ...]:
    kinds: dict[str, list[str]] = defaultdict(list)
    for column in public.columns:
        kinds[column.role or column.kind].append(column.name)
    every = len(public.columns)
    listing = "; ".join(f"{kind}: {quoted(names, every)}" for kind, names in kinds.items())
    sentences = [_format(public.origin), f"The columns' names and kinds ({listing})."]
    if guessed := every - len(public.declared_names):
        sentences.append(
            f"The kinds of {counted(guessed, 'column')} were read off the table, as `tabletwin "
            "schema` shows them. If one person could change a kind, declare it in a schema file."
        )
    declared = {
        "categories": [name for name, domain in public.domains.items() if domain.categories],
        "bounds": [name for name, domain in public.domains.items() if not domain.categories],
        "precision": [column.name for column in public.columns if column.step],
        "date format": list(public.date_formats),
        "time zone": list(public.zones),
    }
    sentences += [
        f"The declared {what} of {quoted(names, every)}."
        for what, names in declared.items()
        if names
    ]
    return (*sentences, *(f"The declared rule: {rule}" for rule in public.rules))
