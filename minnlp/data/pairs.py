"""Pairs of a source text and its target, from two aligned files or from a table."""

from collections.abc import Callable, Iterator, Sequence

from minnlp.data.sources import resolve
from minnlp.data.tables import Table, read_table
from minnlp.data.tables.column_names import (
    SOURCE_NAMES,
    TARGET_NAMES,
    TASK_SOURCE_NAMES,
    TASK_TARGET_NAMES,
    international_codes,
    language_of,
    words_of,
)
from minnlp.data.tables.rows import ListCell, fold, single_value
from minnlp.data.text import read_aligned
from minnlp.errors import MinnlpError, UsageError


def read_pairs(
    names: Sequence[str],
    source: str | None,
    target: str | None,
    *,
    header: bool | None = None,
    say: Callable[[str], None] = lambda _: None,
) -> Iterator[tuple[str, str]]:
    """Stream every pair, including those with an empty side.

    Two names are aligned files. One is a table, in which `source` and `target` are columns or languages,
    and `header` is as in `read_table`. `say` is told which columns were chosen.
    """
    if isinstance(names, str) or len(names) not in (1, 2):
        raise UsageError("give a list of two aligned files, or of one table")
    if len(names) == 2:
        return aligned_pairs(names[0], names[1], source, target)
    table = read_table(names[0], header=header, columns=[name for name in (source, target) if name])
    left, right = pair_columns(table, source, target)
    say(f"{table.name}: the source is column {table.columns[left]!r}, the target {table.columns[right]!r}")
    return table_pairs(table, left, right)


def table_pairs(table: Table, left: int, right: int) -> Iterator[tuple[str, str]]:
    for place, cells in table:
        source, target = cells[left], cells[right]
        if type(source) is ListCell or type(target) is ListCell:
            source, target = single_value(source, place), single_value(target, place)
        yield source, target


def aligned_pairs(
    source_name: str, target_name: str, source: str | None, target: str | None
) -> Iterator[tuple[str, str]]:
    sources, targets = resolve(source_name), resolve(target_name)
    if len(sources) != len(targets):
        raise MinnlpError(
            f"unequal numbers of files: {source_name} matches {len(sources)}, {target_name} matches "
            f"{len(targets)}; give one target file for each source file"
        )
    languages = [language_of(name or "") for name in (source, target)]
    named = [
        language_of(paths[0].name.removesuffix(".gz").rpartition(".")[2]) for paths in (sources, targets)
    ]
    if None not in named and named == languages[::-1] != languages:
        raise UsageError(f"{source_name}: its name says that it is the target; give the source's file first")
    return (
        (left, right) for paths in zip(sources, targets, strict=True) for left, right in read_aligned(paths)
    )


def pair_columns(table: Table, source: str | None, target: str | None) -> tuple[int, int]:
    left, right = requested_column(table, source), requested_column(table, target)
    unmatched = [name for name, index in ((source, left), (target, right)) if name and index is None]
    if left is None or right is None:
        left, right = remaining_columns(table, left, right, unmatched)
    if left is None or right is None or left == right:
        problem = "cannot tell which columns hold the source and the target"
        if unmatched:
            problem = "no column " + " or ".join(map(repr, unmatched))
        raise MinnlpError(f"{table.name}: {problem}; name two of {table.describe_columns()} with --columns")
    return left, right


def requested_column(table: Table, wanted: str | None) -> int | None:
    if not wanted:
        return None
    if wanted.strip().isdecimal() or fold(wanted) in map(fold, table.columns):
        return table.column(wanted)
    found = [index for index, name in enumerate(table.columns) if fold(name).endswith(f".{fold(wanted)}")]
    if not found and table.has_header and (language := language_of(wanted)):
        found = [index for index, name in enumerate(table.columns) if language_of(name) == language]
        found = found or [i for i, name in enumerate(table.columns) if any_language_of(name) == language]
    if len(found) > 1:
        names = " and ".join(repr(table.columns[index]) for index in found)
        raise MinnlpError(f"{table.name}: {names} both match {wanted!r}; give the full name of one")
    return found[0] if found else None


def remaining_columns(
    table: Table, left: int | None, right: int | None, unmatched: list[str]
) -> tuple[int | None, int | None]:
    """Fill in a side that was not named, where only one column can be it."""
    usable = dict(enumerate(table.columns))
    if table.has_header:  # a column that it leaves unnamed is a margin or an index
        usable = {index: name for index, name in usable.items() if fold(name) not in ("id", str(index + 1))}
    free = {index: name for index, name in usable.items() if index not in (left, right)}

    def side(given: int | None, names: set[str]) -> int | None:
        found = [index for index, name in free.items() if has_role(name, names)]
        return found[0] if given is None and len(found) == 1 else given

    if None not in (named := (side(left, SOURCE_NAMES), side(right, TARGET_NAMES))):
        return named
    is_mistyped = not all(map(language_of, unmatched))
    if table.has_header and unmatched and (is_mistyped or any(map(any_language_of, free.values()))):
        return left, right  # a column in some other language must not stand in for the one asked for
    left, right = side(left, SOURCE_NAMES | TASK_SOURCE_NAMES), side(right, TARGET_NAMES | TASK_TARGET_NAMES)
    spare = [index for index in free if index not in (left, right)]
    if left is None and right is None:  # with no header, the source comes first, as of two aligned files
        return (0, 1) if spare == [0, 1] and not table.has_header else (None, None)
    if len(spare) == 1 and len(usable) == 2:
        return spare[0] if left is None else left, spare[0] if right is None else right
    return left, right


def has_role(name: str, roles: set[str]) -> bool:
    """As "input", "input_text" and "Input sentence" have the role "input"."""
    first, *rest = words_of(name) or [""]
    return first in roles and rest in ([], ["text"], ["sentence"])


def any_language_of(name: str) -> str | None:
    return language_of(name, international_codes())
