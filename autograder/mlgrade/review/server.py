"""Serving the page on this machine only, until Ctrl-C."""

import html
import logging
import secrets
import sys
import threading
import webbrowser
from contextlib import closing
from pathlib import Path

from waitress.server import create_server

from mlgrade import scratch
from mlgrade.errors import UsageError
from mlgrade.review.app import make_app
from mlgrade.review.class_folder import ClassFolder

_LOOPBACK = "127.0.0.1"


def _open_browser(address: str, folder: Path) -> None:
    """Through a private file, since other users of the machine can read a command's arguments."""
    page = folder / "open.html"
    page.write_text(f'<meta http-equiv="refresh" content="0;url={html.escape(address)}">')
    threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()


def serve(out: Path, port: int, opens_browser: bool) -> None:
    if not 0 <= port < 2**16:
        raise UsageError("--port is a number up to 65535.")
    token = secrets.token_urlsafe(24)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    with closing(ClassFolder(out)) as folder, scratch.folder() as temporary:
        try:
            server = create_server(make_app(folder, token), host=_LOOPBACK, port=port, threads=8)
        except OSError as error:
            raise UsageError(f"Cannot listen on port {port}: {error.strerror}. Choose another --port.") from None
        address = f"http://{_LOOPBACK}:{getattr(server, 'effective_port')}/?token={token}"  # noqa: B009
        print(f"Open {address}\nMarks are saved as you make them, in {out / 'marks'}. Ctrl-C stops.", flush=True)
        if opens_browser and sys.stdout.isatty():
            _open_browser(address, temporary)
        server.run()
