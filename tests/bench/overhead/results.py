"""Figures with their spread, targets, and the Markdown that shows them."""

import statistics
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, Self


@dataclass(frozen=True)
class Spread:
    median: float
    low: float
    high: float
    rounds: int

    @classmethod
    def of(cls, values: Iterable[float]) -> Self:
        ordered = sorted(values)
        return cls(statistics.median(ordered), ordered[0], ordered[-1], len(ordered))

    def text(self, digits: int = 2) -> str:
        spread = f" ({self.low:.{digits}f} to {self.high:.{digits}f})" if self.rounds > 1 else ""
        return f"{self.median:.{digits}f}{spread}"


@dataclass(frozen=True)
class Target:
    relation: Literal["at most", "below", "at least"]
    limit: float

    def met_by(self, value: float) -> bool:
        if value == self.limit:
            return self.relation != "below"
        return (value > self.limit) == (self.relation == "at least")


@dataclass(frozen=True)
class Row:
    measure: str
    value: Spread
    digits: int
    target: Target | None
    met: bool | None

    def cells(self) -> list[str]:
        target = f"{self.target.relation} {self.target.limit:g}" if self.target else ""
        verdict = {True: "met", False: "**missed**", None: ""}[self.met]
        return [self.measure, self.value.text(self.digits), str(self.value.rounds), target, verdict]


@dataclass
class Results:
    machine: dict[str, str]
    rows: list[Row] = field(default_factory=list)
    # By workload and then configuration, each as a ratio to the untraced run of the same round.
    slowdowns: dict[str, dict[str, Spread]] = field(default_factory=dict)
    samples: dict[str, Any] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)

    def add(
        self, measure: str, values: list[float], target: Target | None = None, digits: int = 2
    ) -> None:
        """Adds a row, unless its configurations were left out and so gave no values."""
        if values:
            value = Spread.of(values)
            met = target.met_by(value.median) if target else None
            self.rows.append(Row(measure, value, digits, target, met))

    def markdown(self, labels: dict[str, str]) -> str:
        parts = [" · ".join(self.machine.values()), "Each figure is a median (least to greatest)."]
        if self.slowdowns:
            parts += ["Loop time over the untraced loop's:", self.slowdown_table(labels)]
        head = ["Measure", "Result", "Rounds", "Target", ""]
        parts.append(table(head, [row.cells() for row in self.rows]))
        parts += [f"**Error:** {error}" for error in self.errors]
        return "\n\n".join(parts)

    def slowdown_table(self, labels: dict[str, str]) -> str:
        rows = [
            [label] + [by[name].text() if name in by else "" for by in self.slowdowns.values()]
            for name, label in labels.items()
            if name != "untraced" and any(name in by for by in self.slowdowns.values())
        ]
        return table(["Configuration", *self.slowdowns], rows)


def table(head: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [head, ["---"] * len(head), *rows])
