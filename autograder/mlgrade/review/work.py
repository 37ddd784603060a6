"""One kept hand-in, opened for reading. None of its code is run."""

import json
import mimetypes
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from io import BytesIO
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from markupsafe import Markup

from mlgrade.batch.kept import work_of
from mlgrade.batch.roster import HandIn
from mlgrade.intake.contents import form_of
from mlgrade.intake.matching import best_candidates
from mlgrade.intake.members import Member, Refusal
from mlgrade.intake.submission import Submission
from mlgrade.intake.take_in import find_work, take_in
from mlgrade.intake.upload import Upload
from mlgrade.notebook.document import NotANotebook, read_notebook
from mlgrade.notebook.written import Written, prompts_of
from mlgrade.review import markup
from mlgrade.review.class_folder import ClassState

_MAX_PDFS, _MAX_PICTURES, _MAX_OUTPUTS = 10, 24, 60


class File(NamedTuple):
    """`form` is its kind, as an ending such as ".ipynb"."""

    path: str
    form: str
    content: bytes


class Shown(NamedTuple):
    """`kind` is a class of the page's style sheet."""

    kind: str
    html: Markup
    title: str = ""


def _read(members: list[Member], endings: tuple[str, ...], most: int) -> Iterator[File]:
    """The latest and nearest first, and a copy only once."""
    found = (member for member in members if member.path.suffix.lower() in endings)
    seen = set()
    for member in sorted(found, key=lambda member: (-member.order, len(member.path.parts)))[:most]:
        with suppress(Refusal):
            if (content := member.read()) not in seen:
                seen.add(content)
                yield File(str(member.path), member.path.suffix.lower(), content)


class _Notebook:
    def __init__(self, content: bytes) -> None:
        self.cells = read_notebook(content).cells
        self._saved = json.loads(content).get("cells") or [{}] * len(self.cells)

    def outputs(self, index: int) -> list[Shown]:
        saved = self._saved[index].get("outputs")
        return [
            Shown("output", markup.output(one)) for one in (saved if isinstance(saved, list) else [])[:_MAX_OUTPUTS]
        ]

    def text(self, index: int, source: str, kind: str = "text") -> Shown:
        if self.cells[index].cell_type != "markdown":
            return Shown(kind, Markup("<pre>{}</pre>").format(source[: markup.MAX_TEXT]))
        return Shown(kind, markup.markdown(source, self.cells[index].get("attachments")))

    def whole(self) -> Iterator[Shown]:
        for index, cell in enumerate(self.cells):
            if cell.cell_type == "code":
                yield from [Shown("source", markup.code(cell.source)), *self.outputs(index)]
            else:
                yield self.text(index, cell.source)


class Opened:
    """`files` are the assignment's editable files, as the autograder chooses them. Raises Refusal."""

    def __init__(self, state: ClassState, hand_in: HandIn, out: Path) -> None:
        self._config, self._stencil, work = state.assignment.config, state.stencil, work_of(hand_in, out)
        self._loose = [
            Member(PurePosixPath(name), len(content), lambda content=content: BytesIO(content))  # type: ignore[misc]
            for name, content in work.files.items()
        ]
        self.files: dict[str, File] = {}
        with Upload() as upload:
            members, candidates = find_work(upload, self._loose, self._config, self._stencil)
            for name in self._config.files.editable:
                for member in best_candidates(name, self._stencil[name], candidates[name])[:1]:
                    with suppress(Refusal):
                        self.files[name] = File(str(member.path), form_of(member, name), member.read())
            self.pdfs = list(_read(members, (".pdf",), _MAX_PDFS))
            self._pictures = list(_read(members, (".png", ".jpg", ".jpeg", ".gif", ".svg"), _MAX_PICTURES))
            self.paths = [str(member.path) for member in members]

    @cached_property
    def submission(self) -> Submission:
        return take_in(self._loose, self._config, self._stencil)

    def _written(self, question: str) -> Iterator[Shown]:
        for name, file in self.files.items():
            prompts = prompts_of(self._stencil[name]) if name.endswith(".ipynb") and file.form == ".ipynb" else []
            for prompt in (prompt for prompt in prompts if prompt.is_for(question)):
                written, notebook = Written(file.content, self._stencil[name]), _Notebook(file.content)
                yield Shown("prompt", markup.markdown(prompt.text))
                answer = written.answer(prompt)
                yield from (notebook.text(index, text, "answer") for index, text in answer.items())
                if not answer:
                    yield Shown("blank", Markup("No answer is in its cell. Their whole hand-in may have it elsewhere."))
                outputs = [shown for index in written.code_beside(prompt) for shown in notebook.outputs(index)]
                yield from outputs or [Shown("quiet", Markup("The code beside it has no saved output."))]

    def answer(self, question: str) -> list[Shown]:
        """What the page shows above the PDFs. Where no cell is marked, that is all that could hold the answer."""
        with suppress(NotANotebook):
            if written := list(self._written(question)):
                return written
        texts = [file for file in self.files.values() if file.form in (".md", ".ipynb")]
        return list(self._shown(texts) if self.pdfs else self.everything())

    def everything(self) -> Iterator[Shown]:
        yield from self._shown(list(self.files.values()))
        for file in self._pictures:
            yield Shown(
                "output",
                markup.picture(mimetypes.guess_type(file.path)[0] or "", file.content),
                PurePosixPath(file.path).name,
            )

    def _shown(self, files: list[File]) -> Iterator[Shown]:
        names = {file: name for name, file in self.files.items()}
        for file in files:
            text = "" if file.form == ".ipynb" else file.content.decode("utf-8-sig", "replace")
            if file.form != ".ipynb":
                yield Shown("text", markup.markdown(text) if file.form == ".md" else markup.code(text), names[file])
                continue
            try:
                yield from _Notebook(file.content).whole()
            except NotANotebook as error:
                yield Shown("blank", Markup("{} {}").format(names[file], error))


@lru_cache(maxsize=8)
def opened(state: ClassState, hand_in: HandIn, out: Path) -> Opened:
    return Opened(state, hand_in, out)
