"""What the user means to do with linked tables, and whom they fear."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Self

from tabletwin.auditing.evidence.attacker import Attacker, separate_names
from tabletwin.auditing.evidence.intake import modelled_names, parse_analyses
from tabletwin.auditing.linked.evidence import LinkedEvidence
from tabletwin.auditing.linked.views import joined_view
from tabletwin.errors import InputError, unknown
from tabletwin.tables.linked.dataset import Dataset
from tabletwin.wording import quoted


@dataclass(frozen=True)
class Study:
    """A column of the subjects' table goes by its name, and any other by "table.column"."""

    target: str | None = None
    analyses: Sequence[str] = ()
    attacker: Attacker = field(default_factory=Attacker)

    @classmethod
    def of(
        cls,
        real: Dataset,
        target: str | None,
        analyses: Sequence[str] = (),
        known: Iterable[str] = (),
        sensitive: Iterable[str] = (),
    ) -> Self:
        def named(given: str) -> str:
            table, column = locate(real, given)
            return column if table == real.keys.subject else f"{table}.{column}"

        columns = [
            name
            for table in real.keys.owned
            for column in real[table].schema.names
            for name in (column, f"{table}.{column}")
        ]
        attacker = Attacker(
            *(tuple(map(named, separate_names(one, columns))) for one in (known, sensitive))
        )
        if both := set(attacker.known) & set(attacker.sensitive):
            raise InputError(
                f"{real.name}: {quoted(sorted(both))} cannot be both known and sensitive. "
                "Take it out of --known or --sensitive."
            )
        return cls(None if target is None else named(target), analyses, attacker)

    def table(self, real: Dataset) -> str:
        """Return the target's table, or else the first in which the formulas can be read."""
        evidence, errors = LinkedEvidence(real, real, None, 0), []
        for name in [locate(real, self.target)[0]] if self.target else evidence.present:
            try:
                if self.analyses:
                    is_subject = name == real.keys.subject
                    joined = joined_view(evidence, name, is_studied=True).real
                    parse_analyses(real[name] if is_subject else joined, self.analyses)
            except InputError as error:
                errors.append(error)
            else:
                return name
        raise max(errors, key=lambda error: "Did you mean" in str(error))

    def of_summaries(self, names: list[str]) -> "Study":
        """To know a child table's column is to know the subject's summaries of it."""

        def matching(given: Iterable[str]) -> tuple[str, ...]:
            return tuple(
                name
                for one in given
                for name in names
                if name == one or name.endswith(f"({one})") or f"({one} = " in name
            )

        attacker = Attacker(matching(self.attacker.known), matching(self.attacker.sensitive))
        return Study(self.target if self.target in names else None, (), attacker)


def locate(dataset: Dataset, name: str) -> tuple[str, str]:
    """Return the table and the modelled column that "column" or "table.column" names."""
    places = {
        f"{table}.{column}": (table, column)
        for table in dataset.keys.owned
        for column in modelled_names(dataset[table])
    }
    plain = [place for place in places.values() if place[1] == name]
    if len(plain) == 1 or (plain and plain[0][0] == dataset.keys.subject):
        return plain[0]
    if name not in places:
        known = [".".join(place) for place in plain] or places
        raise unknown("column of numbers, dates or categories", name, known, dataset.name)
    return places[name]
