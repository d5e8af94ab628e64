"""Pairs of a source text and its target, from two aligned files or from a table."""

from collections.abc import Iterator, Sequence

from minnlp.data.aligned import read_aligned
from minnlp.data.sources import resolve
from minnlp.data.tables import Table, read_table
from minnlp.data.tables.column_names import (
    SOURCE_NAMES,
    TARGET_NAMES,
    TASK_SOURCE_NAMES,
    TASK_TARGET_NAMES,
    language_of,
    words_of,
)
from minnlp.data.tables.rows import fold
from minnlp.errors import MinnlpError, UsageError


def read_pairs(names: Sequence[str], source: str | None, target: str | None) -> Iterator[tuple[str, str]]:
    """Stream every pair, those with an empty side too.

    Two names are aligned files. One is a table, in which `source` and `target` are columns or languages.
    """
    if isinstance(names, str) or len(names) not in (1, 2):
        raise UsageError("give a list of two aligned files, or of one table")
    if len(names) == 2:
        return aligned_pairs(*names)
    table = read_table(names[0], columns=[name for name in (source, target) if name])
    left, right = pair_columns(table, source, target)
    return ((row.cells[left], row.cells[right]) for row in table)


def aligned_pairs(source_name: str, target_name: str) -> Iterator[tuple[str, str]]:
    sources, targets = resolve(source_name), resolve(target_name)
    if len(sources) != len(targets):
        raise MinnlpError(
            f"unequal numbers of files: {source_name} matches {len(sources)}, {target_name} matches "
            f"{len(targets)}; give one target file for each source file"
        )
    return (
        (left, right) for paths in zip(sources, targets, strict=True) for left, right in read_aligned(paths)
    )


def pair_columns(table: Table, source: str | None, target: str | None) -> tuple[int, int]:
    """The columns that were asked for; else those named for their role; else the only two, in order."""
    left, right = requested_column(table, source), requested_column(table, target)
    unmatched = [name for name, index in ((source, left), (target, right)) if name and index is None]
    left, right = fill_by_role(table, left, right, SOURCE_NAMES, TARGET_NAMES)
    if may_guess(table, unmatched, taken=(left, right)):
        left, right = fill_by_role(table, left, right, TASK_SOURCE_NAMES, TASK_TARGET_NAMES)
        spare = iter(spare_columns(table, taken=(left, right)))
        left = next(spare, None) if left is None else left
        right = next(spare, None) if right is None else right
    if left is None or right is None or left == right:
        problem = "cannot tell which columns hold the source and the target"
        if unmatched:
            problem = "no column " + " or ".join(map(repr, unmatched))
        raise MinnlpError(f"{table.name}: {problem}; name two of {table.describe_columns()}")
    return left, right


def requested_column(table: Table, wanted: str | None) -> int | None:
    if not wanted:
        return None
    if wanted.strip().isdecimal() or fold(wanted) in map(fold, table.columns):
        return table.column(wanted)
    language = language_of(wanted)
    found = [index for index, name in enumerate(table.columns) if fold(name).endswith(f".{fold(wanted)}")]
    if not found and language:
        found = [index for index, name in enumerate(table.columns) if language_of(name) == language]
    if len(found) > 1:
        names = " and ".join(repr(table.columns[index]) for index in found)
        raise MinnlpError(f"{table.name}: {names} both match {wanted!r}; give the full name of one")
    return found[0] if found else None


def fill_by_role(
    table: Table, left: int | None, right: int | None, sources: Sequence[str], targets: Sequence[str]
) -> tuple[int | None, int | None]:
    left = column_by_role(table, sources, taken=right) if left is None else left
    return left, column_by_role(table, targets, taken=left) if right is None else right


def column_by_role(table: Table, names: Sequence[str], taken: int | None) -> int | None:
    for role in names:
        found = [
            index
            for index, name in enumerate(table.columns)
            if index != taken and words_of(name) in ([role], [role, "text"], [role, "sentence"])
        ]
        if found:
            return found[0] if len(found) == 1 else None
    return None


def may_guess(table: Table, unmatched: list[str], taken: tuple[int | None, int | None]) -> bool:
    """Not past a mistyped name, a column in another language, or two languages with no direction."""
    if not table.has_header:
        return True
    languages = sum(bool(language_of(name)) for index, name in enumerate(table.columns) if index not in taken)
    return all(map(language_of, unmatched)) and languages <= (0 if unmatched else 1)


def spare_columns(table: Table, taken: tuple[int | None, int | None]) -> list[int]:
    """What is left of a table of two columns. One that a header leaves unnamed is a margin or an index."""
    usable = [i for i, name in enumerate(table.columns) if not table.has_header or name != str(i + 1)]
    spare = [index for index in usable if index not in taken and fold(table.columns[index]) != "id"]
    return spare if len(usable) == 2 else []
