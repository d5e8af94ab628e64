"""From a notebook's code cells to the files that hold the exercises.

The checks in a notebook and the grader both use this, so they judge the same code. No cell is run: an
exercise's function is put in its place in the file, with the imports and helpers that it uses.
"""

import ast
import re
import symtable
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Sequence
from copy import copy

from minnlp.course.checker.imports import Sources
from minnlp.course.checker.recording import Exercise

MARK = re.compile(r"""^[ \t]*@exercise\(\s*["']([\w.]+)["']""", re.MULTILINE)
NOT_PYTHON = re.compile(r"\s*%%(?!time\b|capture\b)")  # a cell such as %%bash
MAGIC = re.compile(r"(\s*)(?:[%!?]|[\w.]+\s*=\s*[%!]|[\w.]+\?+\s*$|(?:pip|cd|ls) )")
MAX_MAGICS = 100  # lines in a cell
MAIN = 'if __name__ == "__main__":'
CELL = "<cell>"  # in place of a file's name
warnings.filterwarnings("ignore", module=CELL)  # the student saw any SyntaxWarning when the cell ran


class Cells:
    """What the cells define. As after running them in order, a later definition replaces an earlier one."""

    def __init__(self, cells: Iterable[str], exercises: Sequence[Exercise]) -> None:
        self.exercises = exercises
        self.versions: dict[str, list[ast.FunctionDef]] = {}  # by exercise; blanks are left out
        self.faults: dict[str, str] = {}  # by exercise: why its last cell cannot be read
        self.helpers: dict[str, ast.stmt] = {}  # by the name that each defines
        for cell in cells:
            try:
                for statement in parse_cell(cell):
                    self.add(statement)
            except SyntaxError as error:
                fault = f"its cell has a syntax error on line {error.lineno} ({error.msg})"
                self.faults |= dict.fromkeys(MARK.findall(cell), fault)

    def add(self, statement: ast.stmt) -> None:
        match statement:  # as Jupyter writes a %%time cell when it exports a script
            case ast.Expr(
                ast.Call(ast.Attribute(attr="run_cell_magic"), [magic, _, ast.Constant(str(cell))])
            ):
                for inner in parse_cell(f"%%{getattr(magic, 'value', '')}\n{cell}"):
                    self.add(inner)
        if isinstance(statement, ast.FunctionDef) and (name := take_mark(statement)):
            if not is_blank(statement):
                self.versions.setdefault(name, []).append(statement)
                self.faults.pop(name, None)
            return
        for name, definition in definitions(statement):
            self.helpers.pop(name, None)  # so that they stay in the order of the cells
            self.helpers[name] = definition

    def function(self, exercise: Exercise) -> ast.FunctionDef | None:
        """One that has lost its mark is still found, if no other exercise has its name."""
        if exercise.name in self.versions:
            return self.versions[exercise.name][-1]
        unmarked = self.helpers.get(own_name(exercise))
        is_unique = [own_name(other) for other in self.exercises].count(own_name(exercise)) == 1
        is_written = isinstance(unmarked, ast.FunctionDef) and not is_blank(unmarked)
        return unmarked if is_unique and is_written else None  # type: ignore[return-value]

    def files(self, given: Sources) -> Sources:
        """The exercises' files. Whatever bodies the exercises have in `given`, none is kept."""
        paths = {exercise.path for exercise in self.exercises}
        return {path: self.file(path, given[path]) for path in paths}

    def file(self, path: str, source: str) -> str:
        tree, lines = ast.parse(source), source.split("\n")
        places = [(place_of(one, tree), one) for one in self.exercises if one.path == path]
        places.sort(key=lambda pair: pair[0].lineno, reverse=True)  # so that lines above keep their numbers
        functions = []
        for place, exercise in places:
            function = copy(self.function(exercise) or self.blank(exercise, place))
            function.name = place.name
            functions.append(function)
            text = textwrap.indent(ast.unparse(function), " " * place.col_offset)
            lines[first_line(place) - 1 : place.end_lineno] = text.split("\n")

        # A helper may use anything in the file, so it goes last, unless a signature needs it sooner.
        taken = {name for statement in tree.body for name, _ in definitions(statement)}
        early = self.needed([with_body(function, "pass") for function in functions], taken)
        late = [helper for helper in self.needed(functions, taken) if helper not in early]
        top = max(first_line(node) for node in tree.body if first_line(node) <= places[-1][0].lineno) - 1
        end = lines.index(MAIN) if MAIN in lines else len(lines)
        lines[end:end] = map(ast.unparse, late)
        lines[top:top] = map(ast.unparse, early)
        return "\n".join(lines)

    def blank(self, exercise: Exercise, place: ast.FunctionDef) -> ast.FunctionDef:
        fault = self.faults.get(exercise.name)
        why = f"{exercise.name}: {fault}" if fault else f"{exercise.name} is not written yet"
        blank = with_body(place, f"raise NotImplementedError({why!r})")
        blank.body[:0] = place.body[:1] if ast.get_docstring(place) else []
        return blank

    def needed(self, statements: Sequence[ast.stmt], taken: set[str]) -> list[ast.stmt]:
        """The helpers that these statements use, directly or not. Names in `taken` keep their meaning."""
        names: set[str] = set()
        waiting = list(statements)
        while waiting:
            used = set(globals_in(symtable.symtable(ast.unparse(waiting.pop()), CELL, "exec")))
            new = (used & self.helpers.keys()) - taken - names
            names |= new
            waiting += [self.helpers[name] for name in new]
        return list(dict.fromkeys(helper for name, helper in self.helpers.items() if name in names))


def parse_cell(cell: str) -> list[ast.stmt]:
    """Lines that only Jupyter understands, such as `%pip install` and `!ls`, become `pass`."""
    if NOT_PYTHON.match(cell):
        return []
    lines = textwrap.dedent(cell.replace("\r\n", "\n")).split("\n")
    for _ in range(MAX_MAGICS):
        try:
            tree = ast.parse("\n".join(lines), CELL)
            compile(tree, CELL, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)  # finds faults that parsing misses
            return tree.body
        except SyntaxError as error:
            number = min(error.lineno or 1, len(lines)) - 1
            if not (magic := MAGIC.match(lines[number])):
                raise
            lines[number] = f"{magic[1]}pass"
    return []


def take_mark(function: ast.FunctionDef) -> str | None:
    """Remove its `@exercise("name")`, and return the name."""
    for decorator in function.decorator_list:
        if mark := MARK.match(f"@{ast.unparse(decorator)}"):
            function.decorator_list.remove(decorator)
            return mark[1]
    return None


def is_blank(function: ast.FunctionDef) -> bool:
    body = function.body[ast.get_docstring(function) is not None :]
    return len(body) == 1 and ast.unparse(body[0]).startswith("raise NotImplementedError")


def definitions(statement: ast.stmt) -> Iterator[tuple[str, ast.stmt]]:
    """Each name that a statement defines, with the part of it that does so."""
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        yield statement.name, statement
    elif isinstance(statement, ast.Import | ast.ImportFrom):
        for alias in statement.names:
            alone = copy(statement)
            alone.names = [alias]
            yield alias.asname or alias.name.partition(".")[0], alone
    elif isinstance(statement, ast.Assign | ast.AnnAssign):
        for target in statement.targets if isinstance(statement, ast.Assign) else [statement.target]:
            names = (node for node in ast.walk(target) if isinstance(node, ast.Name))
            yield from ((name.id, statement) for name in names if isinstance(name.ctx, ast.Store))


def globals_in(scope: symtable.SymbolTable) -> Iterator[str]:
    yield from (name.get_name() for name in scope.get_symbols() if name.is_global() and name.is_referenced())
    for inner in scope.get_children():
        yield from globals_in(inner)


def own_name(exercise: Exercise) -> str:
    return exercise.name.rpartition(".")[2]


def place_of(exercise: Exercise, tree: ast.Module) -> ast.FunctionDef:
    node = tree
    for part in exercise.name.split("."):
        *_, node = (child for child in node.body if getattr(child, "name", None) == part)  # type: ignore[assignment]
    assert isinstance(node, ast.FunctionDef)
    return node


def first_line(node: ast.stmt) -> int:
    return min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])


def with_body(function: ast.FunctionDef, body: str) -> ast.FunctionDef:
    changed = copy(function)
    changed.body = ast.parse(body).body
    return changed
