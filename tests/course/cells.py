"""Running a notebook's cells in the test's own process, which costs far less than a kernel."""

import ast
from types import SimpleNamespace

from minnlp.course.checker.cells import parse_cell


class Session:
    def __init__(self):
        self.history = []
        shell = SimpleNamespace(history_manager=SimpleNamespace(input_hist_raw=self.history))
        self.names = {"__name__": "__main__", "get_ipython": lambda: shell}

    def run(self, cell):
        """The value of its last line, which Jupyter would show. Magics, such as %pip, are left out."""
        self.history.append(cell)
        statements = parse_cell(cell)
        last = statements.pop() if statements and isinstance(statements[-1], ast.Expr) else None
        exec(compile(ast.Module(statements, []), "cell", "exec"), self.names)
        return last and eval(compile(ast.Expression(last.value), "cell", "eval"), self.names)


def code_of(notebook):
    return [cell.source for cell in notebook.cells if cell.cell_type == "code"]
