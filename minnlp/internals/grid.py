"""The result of most analyses: a table of numbers with labelled rows and columns."""

from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True, eq=False, repr=False)
class Grid:
    """A table of `values` with labelled `rows` and `columns`. `explorer.plot_grid` draws one."""

    values: Tensor  # [rows, columns]
    rows: list[str]
    columns: list[str]
    title: str = ""

    def top(self, k: int = 5, largest: bool = True) -> list[tuple[str, str, float]]:
        """The k highest cells, or lowest, as (row, column, value)."""
        values, cells = self.values.flatten().topk(min(k, self.values.numel()), largest=largest)
        places = (divmod(cell, len(self.columns)) for cell in cells.tolist())
        return [
            (self.rows[row], self.columns[column], value)
            for (row, column), value in zip(places, values.tolist(), strict=True)
        ]

    def best(self) -> list[tuple[str, str]]:
        """Each row with its highest column."""
        return [
            (row, self.columns[column])
            for row, column in zip(self.rows, self.values.argmax(1).tolist(), strict=True)
        ]

    def __repr__(self) -> str:
        margin, width = max(map(len, self.rows)), max(7, *map(len, self.columns))
        lines = [self.title, " " * margin + "".join(f" {column:>{width}}" for column in self.columns)]
        for row, values in zip(self.rows, self.values.tolist(), strict=True):
            lines.append(row.ljust(margin) + "".join(f" {value:>{width}.2f}" for value in values))
        return "\n".join(lines)
