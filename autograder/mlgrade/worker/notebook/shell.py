"""IPython's own shell, for a notebook's magics. The Python code that a magic wraps runs like any other of the cell."""

import ast
import builtins
import itertools
import re
import subprocess
import sys
from pathlib import Path
from types import CodeType
from typing import TYPE_CHECKING, Any

from IPython.core.compilerop import CachingCompiler
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.text import SList
from traitlets.config import Config

if TYPE_CHECKING:
    from mlgrade.worker.notebook.loader import NotebookLoader

_INSTALLS = re.compile(r"(?:^|[\s/;&|])(?:pip[\d.]*|conda|mamba|uv|apt|apt-get|brew)\s")
_RUN = "__mlgrade_run__"
_waiting: dict[int, Any] = {}
_tickets = itertools.count()


def _run_waiting(ticket: int) -> None:
    caller = sys._getframe(1)
    _waiting[ticket](caller.f_globals, caller.f_locals)


def _run_command(command: str) -> subprocess.CompletedProcess[str]:
    command = "exit 0" if _INSTALLS.search(command) else command  # the packages are the course's
    return subprocess.run(
        command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    )


def make_shell(notebook: "NotebookLoader") -> InteractiveShell:
    top = notebook.top

    class Compiler(CachingCompiler):
        def ast_parse(self, source: str, filename: str = "<unknown>", symbol: str = "exec") -> ast.AST:
            """With the lines that this code has in the notebook: a cell magic's body ends where its cell does."""
            tree, cell = super().ast_parse(source, filename, symbol), notebook.cell
            if cell and cell.has_cell_magic:
                first = cell.start + cell.text.rstrip().count("\n") - source.rstrip().count("\n")
            else:
                first = (top.channel.current_place() or ("", 1))[1]
            return ast.increment_lineno(tree, max(0, first - 1))

        def __call__(self, source: Any, filename: str, symbol: str, **options: Any) -> CodeType:
            if isinstance(source, ast.Expression):
                return top.compile(source, notebook.path)
            if not isinstance(source, ast.Module | ast.Interactive):
                return super().__call__(source, filename, symbol, **options)
            statements = notebook.prepare(ast.fix_missing_locations(source).body)

            def run(namespace: dict[str, Any], local_names: Any) -> None:
                for statement in statements:
                    statement.namespace, statement.locals = namespace, local_names
                    (notebook.run_statement if namespace is local_names else top.execute)(statement)

            _waiting[ticket := next(_tickets)] = run
            return compile(f"{_RUN}({ticket})", filename, "exec")

    class Shell(InteractiveShell):
        def system(self, command: str) -> None:
            done = _run_command(self.var_expand(command, depth=1))  # type: ignore[no-untyped-call]
            print(done.stdout, end="")
            self.user_ns["_exit_code"] = done.returncode

        def getoutput(self, cmd: str, split: bool = True, depth: int = 0) -> Any:
            output = _run_command(self.var_expand(cmd, depth=depth + 1)).stdout  # type: ignore[no-untyped-call]
            return SList(output.splitlines()) if split else output

        def enable_gui(self, gui: str | None = None) -> None:
            pass

        def enable_matplotlib(self, gui: str | None = None) -> tuple[None, str]:
            return None, "agg"

        def safe_execfile(self, fname: Any, *where: Any, **_: Any) -> None:
            """For `%run`."""
            path = Path(fname).resolve()
            sys.path.insert(0, str(path.parent))
            with top.loading():
                for statement in top.prepare(ast.parse(path.read_bytes(), path).body, str(path), where[0]):
                    top.run(statement)
            sys.path.remove(str(path.parent))

    setattr(builtins, _RUN, _run_waiting)
    theirs, config = dict(notebook.namespace), Config()
    config.HistoryManager.enabled = False
    shell = Shell.instance(config=config, user_module=notebook.module, compiler_class=Compiler, colors="nocolor")
    notebook.namespace.update(theirs)  # IPython sets names of its own, such as `Out` and `_`
    return shell
