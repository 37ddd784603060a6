import pytest

from .adapters import run_schedule


def test_rates(rates):
    assert [run_schedule(step, 1.0, 2, 6) for step in range(7)] == pytest.approx(list(rates), abs=1e-5)


def test_stays_at_zero(tmp_path, capsys):
    (tmp_path / "rate").write_text(str(run_schedule(8, 1.0, 2, 6)))
    assert float((tmp_path / "rate").read_text()) == pytest.approx(0)
    assert capsys.readouterr().out == ""


@pytest.mark.skip(reason="needs a GPU")
def test_on_a_gpu():
    raise AssertionError
