"""mlgrade review"""

from argparse import Namespace

from mlgrade.errors import UsageError


def run(arguments: Namespace) -> int:
    try:
        from mlgrade.review.server import serve
    except ModuleNotFoundError as error:
        raise UsageError(f"The page needs {error.name}. In mlgrade's folder, run: pip install -e '.[review]'") from None
    serve(arguments.out, arguments.port, opens_browser=not arguments.no_browser)
    return 0
