"""Cutting the library's source: finding a function, blanking it, and gathering what some files import."""

import ast
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from minnlp.course.checker.imports import Sources
from minnlp.course.checker.recording import PACKAGE
from minnlp.errors import MinnlpError

LIBRARY = Path(__file__).resolve().parents[1]
parse = lru_cache(maxsize=512)(ast.parse)


def read_library(file: str) -> str:
    if not (LIBRARY / file).is_file() or ".." in file:
        raise MinnlpError(f"minnlp has no file {file}; give a path such as t5/model.py")
    return (LIBRARY / file).read_text(encoding="utf-8")


def find_function(source: str, name: str, file: str) -> ast.FunctionDef:
    node: ast.AST | None = parse(source)
    for part in name.split("."):
        children = getattr(node, "body", [])
        node = next((child for child in reversed(children) if getattr(child, "name", None) == part), None)
    if not isinstance(node, ast.FunctionDef):
        raise MinnlpError(f"{file} has no function {name}; give the name that it has now")
    return node


def split_at_body(source: str, name: str, file: str) -> tuple[str, str, str]:
    """The text up to the end of a function's signature and docstring; its body, with comments; the rest."""
    function, lines = find_function(source, name, file), source.split("\n")
    first = function.body[0]
    if ast.get_docstring(function) is not None:
        start = first.end_lineno or 0
    else:
        start = min(node.lineno for node in [first, *getattr(first, "decorator_list", [])]) - 1
        while lines[start - 1].strip()[:1] in ("#", ""):
            start -= 1
    end = function.end_lineno or 0
    return "\n".join(lines[:start]) + "\n", "\n".join(lines[start:end]), "\n" + "\n".join(lines[end:])


def blank(source: str, name: str, file: str, why: str = "is not written yet") -> str:
    before, _, after = split_at_body(source, name, file)
    indent = " " * find_function(source, name, file).body[0].col_offset
    return f'{before}{indent}raise NotImplementedError("{name} {why}"){after}'


def nodes_that_run(node: ast.AST) -> Iterator[ast.AST]:
    """Like ast.walk, but it skips what stands under `if TYPE_CHECKING:`."""
    yield node
    children = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.If) and getattr(node.test, "id", None) == "TYPE_CHECKING":
        children = list(node.orelse)
    for child in children:
        yield from nodes_that_run(child)


def imports(source: str) -> Iterator[tuple[str, list[str]]]:
    """Each module that a file imports when it runs, and the names taken from it."""
    for node in nodes_that_run(parse(source)):
        if isinstance(node, ast.Import):
            yield from ((alias.name, []) for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module, [alias.name for alias in node.names]


@lru_cache(maxsize=512)
def imported_files(source: str) -> list[str]:
    files = []
    for module, names in imports(source):
        package, *parts = module.split(".")
        if package != "minnlp":
            continue
        stem = "/".join(parts)
        for name in names or [""]:  # a name may be a module, or stand in one, or in a package's own file
            candidates = [f"{stem}/{name}.py", f"{stem}.py", f"{stem}/__init__.py"]
            existing = [file.lstrip("/") for file in candidates if (LIBRARY / file.lstrip("/")).is_file()]
            files.append(existing[0] if existing else candidates[1])
    return files


def gather(files: Iterable[str], withheld: Sequence[str] = ()) -> Sources:
    """These library files and all that they import. Nothing else comes along, as it might hold an answer.

    A `withheld` file or folder is left out even if it is imported. A "file:function" loses its body.
    """
    found: Sources = {}
    waiting = list(files)
    while waiting:
        if (file := waiting.pop()) not in found and not file.startswith(tuple(withheld)):
            found[file] = read_library(file)
            for place in withheld:
                if place.startswith(f"{file}:"):
                    found[file] = blank(
                        found[file], place.partition(":")[2], file, "is not in this assignment"
                    )
            waiting += imported_files(found[file])
    packages = {(folder / "__init__.py").as_posix() for file in found for folder in Path(file).parents}
    return dict(sorted((dict.fromkeys(packages, "") | found).items()))


def for_students(source: str) -> str:
    """The copy has another name, so that it is never mistaken for an installed minnlp."""
    source = re.sub(r"\b(from|import) minnlp\.course\.checker\b", r"\1 checker", source)
    return re.sub(r"\b(from|import) minnlp(?=\.\w| import )", rf"\1 {PACKAGE}", source)


def student_path(file: str) -> str:
    return file.removeprefix("course/") if file.startswith("course/checker/") else f"{PACKAGE}/{file}"


def outside_packages(sources: Sources) -> set[str]:
    """What these files import from neither themselves nor the standard library."""
    used = {module.split(".")[0] for source in sources.values() for module, _ in imports(source)}
    return used - {path.split("/")[0].removesuffix(".py") for path in sources} - sys.stdlib_module_names
