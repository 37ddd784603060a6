"""A PDF's pages as pictures, so that a browser never opens the PDF itself.

They are drawn in a process of their own, which a damaged file may crash or stall without harm to the page.
"""

import multiprocessing
import signal
import threading
from collections.abc import Callable
from io import BytesIO
from multiprocessing.pool import Pool
from typing import TypeVar

import pypdfium2

MAX_PAGES = 100
_SECONDS, _LONG_SIDE = 15, 1500
T = TypeVar("T")


class Unreadable(Exception):
    pass


def _sizes(content: bytes) -> list[tuple[int, int]]:
    with pypdfium2.PdfDocument(content) as document:
        sizes = [document.get_page_size(index) for index in range(min(len(document), MAX_PAGES + 1))]
    return [(round(_LONG_SIDE * one[0] / max(one)), round(_LONG_SIDE * one[1] / max(one))) for one in sizes]


def _png(content: bytes, index: int) -> bytes:
    with pypdfium2.PdfDocument(content) as document:
        picture = (page := document[index]).render(scale=_LONG_SIDE / max(page.get_size())).to_pil()
        picture.save(file := BytesIO(), "png", compress_level=1)
    return file.getvalue()


class PdfPages:
    def __init__(self) -> None:
        self._lock, self._pool = threading.Lock(), list[Pool]()

    def close(self) -> None:
        while self._pool:
            self._pool.pop().terminate()

    def _run(self, function: Callable[..., T], *arguments: object) -> T:
        with self._lock:
            if not self._pool:
                context = multiprocessing.get_context("spawn")
                self._pool.append(context.Pool(1, signal.signal, (signal.SIGINT, signal.SIG_IGN)))
            try:
                return self._pool[0].apply_async(function, arguments).get(_SECONDS)
            except multiprocessing.TimeoutError:
                self.close()
                raise Unreadable from None
            except (pypdfium2.PdfiumError, ValueError, ArithmeticError, IndexError):
                raise Unreadable from None

    def sizes(self, content: bytes) -> list[tuple[int, int]]:
        """In pixels. There is one more than MAX_PAGES if the rest are left out."""
        return self._run(_sizes, content)

    def png(self, content: bytes, index: int) -> bytes:
        return self._run(_png, content, index)
