"""Written answers: the stencil's text cells that are marked for a manual question, and a student's versions."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import takewhile
from typing import Any

from mlgrade.notebook.cells import CodeCell, cells_of
from mlgrade.notebook.document import read_notebook
from mlgrade.notebook.pairing import Pairing
from mlgrade.result import Note

_MARKER = re.compile(r"^[ \t]*<!-- *ANSWER CELL: *(.+?) *-->", re.MULTILINE)
_TODO = re.compile(r"^[ \t]*\*(TODO: .*)\*$", re.MULTILINE)


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text)).casefold()


def _id(cell: Any) -> str:
    return str(cell.get("id") or cell.metadata.get("id", ""))


@dataclass(frozen=True)
class WrittenPrompt:
    """A marked cell of the stencil. `index` counts from 0."""

    question: str
    index: int
    source: str

    @property
    def text(self) -> str:
        return _TODO.sub("", _MARKER.sub("", self.source)).strip()

    def is_for(self, question: str) -> bool:
        return _words(question) == _words(self.question)

    def added_in(self, source: str) -> str:
        """What a student's version has beyond the stencil's."""
        source = _MARKER.sub("", source)
        for todo in _TODO.findall(self.source):
            source = source.replace(f"*{todo}*", "").replace(todo, "")
        for line in filter(_words, self.text.splitlines()):
            source = source.replace(line.strip(), "", 1)
        return source.strip()


@lru_cache(maxsize=4)
def _stencil(content: bytes) -> tuple[Any, list[CodeCell]]:
    return (notebook := read_notebook(content)), cells_of(notebook)


def prompts_of(stencil: bytes) -> list[WrittenPrompt]:
    cells = enumerate(_stencil(stencil)[0].cells) if b"ANSWER CELL" in stencil else ()
    texts = ((index, cell.source) for index, cell in cells if cell.cell_type != "code")
    return [WrittenPrompt(name, index, source) for index, source in texts for name in _MARKER.findall(source)]


class Written:
    """One student's notebook. Cells are given by their index. Raises NotANotebook."""

    def __init__(self, content: bytes, stencil: bytes) -> None:
        self.notebook, (self._given, self._given_code) = read_notebook(content), _stencil(stencil)
        self._cells = self.notebook.cells
        texts = [cell for cell in self._given.cells if cell.cell_type != "code"]
        self._headings = {_words(_MARKER.sub("", cell.source).strip().partition("\n")[0]) for cell in texts} - {""}

    @cached_property
    def _code(self) -> dict[int, int]:
        """The student's version of each code cell of the stencil."""
        found = Pairing(self._given_code, cells_of(self.notebook)).found
        return {given.number - 1: theirs.number - 1 for given, theirs in found.items()}

    def _is_added(self, index: int) -> bool:
        cell = self._cells[index]
        if cell.cell_type == "code":
            return index not in self._code.values()
        return not _MARKER.search(cell.source) and _words(cell.source.strip().partition("\n")[0]) not in self._headings

    def _added_below(self, index: int) -> list[int]:
        return list(takewhile(self._is_added, range(index + 1, len(self._cells))))

    def _is_text(self, index: int) -> bool:
        """A code cell that holds only comments counts too."""
        cell = self._cells[index]
        return cell.cell_type != "code" or all(line.strip()[:1] in "#" for line in cell.source.splitlines())

    def _above(self, prompt: WrittenPrompt) -> list[int]:
        """The student's versions of the code cells between the prompt and the text before it."""
        given = takewhile(lambda index: self._given.cells[index].cell_type == "code", reversed(range(prompt.index)))
        return [self._code[index] for index in reversed(list(given)) if index in self._code]

    def _place(self, prompt: WrittenPrompt) -> int | None:
        """The strongest evidence comes first. Of several copies, the last that has an answer counts."""
        id = _id(self._given.cells[prompt.index])
        evidence: list[Callable[[Any], object]] = [
            lambda cell: any(map(prompt.is_for, _MARKER.findall(cell.source))),
            lambda cell: id and not id.isdigit() and _id(cell) == id,
            lambda cell: _words(prompt.text) and _words(prompt.text) in _words(cell.source),
        ]
        for matches in evidence:
            if found := [index for index, cell in enumerate(self._cells) if matches(cell)]:
                return max(found, key=lambda index: (bool(_words(prompt.added_in(self._cells[index].source))), index))
        return None

    def answer(self, prompt: WrittenPrompt) -> dict[int, str]:
        """The text of each cell that has some of it: the marked one, and those added below it or in its place."""
        if (place := self._place(prompt)) is not None:
            cells = [place, *filter(self._is_text, self._added_below(place))]
        else:
            cells = [
                index for last in self._above(prompt)[-1:] for index in filter(self._is_text, self._added_below(last))
            ]
        texts = {index: prompt.added_in(self._cells[index].source) for index in cells}
        return {index: text for index, text in texts.items() if _words(text)}

    def code_beside(self, prompt: WrittenPrompt) -> list[int]:
        """The code cells whose plots and numbers the answer is about."""
        anchors = [index for index in [*self._above(prompt), self._place(prompt)] if index is not None]
        near = {index for anchor in anchors for index in [anchor, *self._added_below(anchor)]}
        return [index for index in sorted(near) if not self._is_text(index)]

    def blank_notes(self, name: str, prompts: list[WrittenPrompt]) -> Iterator[Note]:
        for prompt in (prompt for prompt in prompts if not self.answer(prompt)):
            place = self._place(prompt)
            where = f"{name} lacks its cell" if place is None else f"{name}, cell {place + 1}"
            yield Note(f'Your written answer to "{prompt.question}" is still blank ({where}).')


def blank_answers(name: str, content: bytes, stencil: bytes) -> list[Note]:
    prompts = prompts_of(stencil)
    return list(Written(content, stencil).blank_notes(name, prompts)) if prompts else []
