"""A batch on a real Dask scheduler and two workers, all on loopback."""

import runpy
import socket

import dask
import distributed  # noqa: F401  (loads its default settings)
import pytest
from conftest import ROOT, write_files
from test_batch import COMMAND, SLOW, room  # noqa: F401

from mlgrade import cli
from mlgrade.authoring import fingerprints

TOOL = runpy.run_path(str(ROOT / "tools/check_class.py"))


@pytest.mark.slow
def test_a_cluster_grades_through_every_loss(room, tmp_path, monkeypatch, capsys):  # noqa: F811
    dataset = "def load(folder): return (folder / 'rows').read_text()\ndef prepare(source, target): pass"
    write_files(room.course.folder / "data/toy", {"dataset.py": dataset, "real/files/rows": "sent along"})
    room.course.add_tests({"hidden/test_mean.py": "@weight(2)\ndef test_data(data): assert data == 'sent along'"})
    spy = f"import os; os.listdir({str(tmp_path / 'cluster')!r}); return rows.mean(axis=0)"
    room.hand_in(**{f"s{number:02}": SLOW for number in range(10)}, spy=spy, crash="import os; os.abort()")

    with TOOL["dask_cluster"](tmp_path / "cluster") as (address, (scheduler, *workers)):
        family = [process for top in (scheduler, *workers) for process in [top, *top.children()]]
        assert {link.laddr.ip for process in family for link in process.net_connections()} == {"127.0.0.1"}

        with monkeypatch.context() as patch:
            patch.setattr(fingerprints, "version_of", lambda package: "0.1")
            assert cli.main([*COMMAND, "--scheduler", address]) == 2
        assert "not 0.1" in capsys.readouterr().err and not room.stored()

        run = room.start("--scheduler", address)
        run.kill()
        run.communicate()
        before, run = room.stored(), room.start("--scheduler", address)
        moved = room.course.folder.rename(tmp_path / "moved")  # the workers have their own copies
        TOOL["kill_tree"](workers[0])
        assert len(room.stored()) < 12, "the worker was killed too late to tell"
        output = run.communicate()[0]
        assert run.returncode == 0 and before.items() <= room.stored().items(), output
        assert room.totals() == {f"s{number:02}": "9" for number in range(10)} | {"spy": "7", "crash": "7"}

        moved.rename(room.course.folder)
        room.hand_in(**{f"t{number}": SLOW for number in range(6)})
        monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "3")
        run = room.start("--scheduler", address)
        scheduler.kill()
        output = run.communicate()[0]
        assert run.returncode == 2 and "Lost the Dask scheduler" in output and "Traceback" not in output, output
    room.run()
    assert list(room.totals().values()).count("9") == 16


@pytest.mark.parametrize("scheme", ["tcp", "tls", "http"])
def test_a_scheduler_that_is_not_there(room, capsys, scheme):  # noqa: F811
    room.hand_in(a="return 0")
    with socket.socket() as closed, dask.config.set({"distributed.comm.timeouts.connect": 0.2}):
        closed.bind(("127.0.0.1", 0))
        assert cli.main([*COMMAND, "--scheduler", f"{scheme}://127.0.0.1:{closed.getsockname()[1]}"]) == 2
    assert "Cannot reach" in capsys.readouterr().err
