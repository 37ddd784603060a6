"""Files that mlgrade writes for others."""

from pathlib import Path

from mlgrade.files import list_tree

TEMPLATES = Path(__file__).parent


def fill_templates(folder: str, **values: str) -> dict[str, bytes]:
    """Each @@key@@, in names too, becomes its value. The ending .in keeps tools from reading a template as code."""

    def fill(text: str) -> str:
        for key, value in values.items():
            text = text.replace(f"@@{key}@@", value)
        return text

    templates = list_tree(TEMPLATES / folder).items()
    return {fill(name).removesuffix(".in"): fill(path.read_text("utf-8")).encode() for name, path in templates}
