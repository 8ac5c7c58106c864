"""Where the dashboard's own files are."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent

# A wheel carries app.py, pages/ and sample_data/ inside the package; a clone has them beside it.
APP_FOLDER = _PACKAGE / "_app" if (_PACKAGE / "_app").is_dir() else _PACKAGE.parent


def page_path(name: str) -> str:
    return str(APP_FOLDER / "pages" / f"{name}.py")
