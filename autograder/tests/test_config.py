import pytest
from conftest import CONFIG

from mlgrade.course.config import Config, read_toml
from mlgrade.errors import UsageError


def read(tmp_path, content):
    (tmp_path / "assignment.toml").write_bytes(content)
    return read_toml(tmp_path / "assignment.toml", Config)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("test_seconds", "test_second", "key limits: unknown key `test_second`; did you mean `test_seconds`"),
        ("points = 3", 'points = "3"', "key questions[1].points"),
        ("points = 3", "points = -3", "key questions[1].points"),
        ("points = 3", "points = nan", "key questions[1].points"),
        ('title = "Toy"', "", "missing key `title`"),
        ('"centre"', '"Mean"', "`questions` has 'mean' twice"),
        ('"shapes.py"', '"../shapes.py"', "`editable` has '../shapes.py'"),
        ('"Toy"', "“Toy”", "line 2"),
        ('"Toy"', '"Toy"\nformat = 2', "key format"),
        ("[limits]", '[[rules]]\nname = "r"\npenalty = 1\nquestions = ["x"]\n[limits]', "rule 'r' has 'x'"),
    ],
)
def test_error_names_the_file_and_the_key(tmp_path, old, new, words):
    with pytest.raises(UsageError, match=r"assignment\.toml") as error:
        read(tmp_path, CONFIG.replace(old, new).encode())
    assert words in str(error.value)


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_any_editor_gives_the_same_configuration(tmp_path, line_end, encoding):
    text = CONFIG.replace("Toy", "과제")
    assert read(tmp_path, text.replace("\n", line_end).encode(encoding)) == read(tmp_path, text.encode())


def test_other_encodings_are_named_as_the_cause(tmp_path):
    with pytest.raises(UsageError, match="not UTF-8"):
        read(tmp_path, CONFIG.encode("utf-16"))
