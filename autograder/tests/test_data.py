"""Downloads, against a server of the test's own, and the wine table as people save it."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from conftest import ROOT, write_files

from mlgrade.course.data import read_dataset

CONTENT = b"1,2,3\n" * 50_000
DATASET = """
    import shutil
    DOWNLOADS = {{"table.csv": ("http://127.0.0.1:{port}/table.csv", "sha256:{digest}")}}
    def prepare(source, target): shutil.copy(source / "table.csv", target)
"""


def test_interrupted_and_corrupt_downloads_leave_nothing_and_a_retry_works(course):
    bodies = [CONTENT[:1000], CONTENT.replace(b"2", b"7", 1), CONTENT]

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", str(len(CONTENT)))
            self.end_headers()
            self.wfile.write(bodies.pop(0))

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        dataset = DATASET.format(port=server.server_port, digest=hashlib.sha256(CONTENT).hexdigest())
        home = write_files(course.folder / "data/toy", {"dataset.py": dataset})
        for words in ("failed", "does not match its checksum"):
            run = course.run("data", "toy")
            assert (run.returncode, words in run.stderr, list(home.rglob("*.csv"))) == (2, True, [])
        assert "100%" in course.run("data", "toy").stderr
        server.shutdown()
    assert "Cannot use" in course.run("data", "toy", "--from", "solution").stderr
    assert (home / "real/files/table.csv").read_bytes() == CONTENT


def test_a_damaged_compressed_archive_is_named(course):
    np.savez_compressed(path := course.folder / "mine.npz", rows=np.arange(5000))
    content = path.read_bytes()
    path.write_bytes(content[:60] + b"\xff" * 40 + content[100:])
    dataset = "import numpy\ndef prepare(source, target): numpy.load(source)['rows']"
    write_files(course.folder, {"data/toy/dataset.py": dataset})
    run = course.run("data", "toy", "--from", "mine.npz")
    assert (run.returncode, run.stderr.startswith("mlgrade: Cannot use mine.npz")) == (2, True), run.stderr


@pytest.fixture(scope="module")
def wine():
    dataset = read_dataset(ROOT / "data/pytorch/dataset.py")
    table = np.random.default_rng(0).uniform(0, 9, (120, 12)).round(3)
    table[:, 0] = table[:, 0].round()
    return dataset, table


def saved(header, table, separator, decimal="."):
    rows = [separator.join(f"{value:g}".replace(".", decimal) for value in row) for row in table]
    return "\n".join([separator.join(f'"{name}"' for name in header), *rows, ""])


@pytest.mark.parametrize(("separator", "decimal"), [(" ", "."), (";", "."), (";", ","), (",", "."), ("\t", ",")])
@pytest.mark.parametrize("shift", [0, -1], ids=["course's order", "UCI's order"])
def test_wine_as_spreadsheets_save_it(tmp_path, wine, separator, decimal, shift):
    dataset, table = wine
    text = saved(np.roll(dataset["WINE_COLUMNS"], shift), np.roll(table, shift, axis=1), separator, decimal)
    write_files(tmp_path, {"mine.csv": f"{text}{separator * 11}\n".replace("\n", "\r\n").encode("utf-8-sig")})
    dataset["prepare"](tmp_path / "mine.csv", tmp_path)
    np.testing.assert_array_equal(dataset["load"](tmp_path).wine, table)


@pytest.mark.parametrize(
    ("row", "message"), [("1;2;3", "found 3 values, expected 12"), ("NaN" + ";1" * 11, "'NaN' is not a number")]
)
def test_bad_first_row_of_wine_is_named(tmp_path, wine, row, message):
    dataset, table = wine
    write_files(tmp_path, {"mine.csv": saved(dataset["WINE_COLUMNS"], table, ";").replace("\n", f"\n{row}\n", 1)})
    with pytest.raises(ValueError, match=f"line 2: {message}"):
        dataset["prepare"](tmp_path / "mine.csv", tmp_path)
