"""Check that a built wheel, and a local git URL, each give a `survcore` that runs from any folder."""

import os
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(PROJECT))

from tests.browser.driver import Visitor, chromium, serve  # noqa: E402


def run(*command: object, folder: Path) -> str:
    return subprocess.run(list(map(str, command)), cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def check(source: object, folder: Path) -> None:
    """Install `source` in a new environment, which borrows only this one's dependencies, and use its dashboard."""
    folder.mkdir()
    run(sys.executable, "-m", "venv", "env", folder=folder)
    scripts = folder / "env" / ("Scripts" if os.name == "nt" else "bin")
    run(scripts / "python", "-m", "pip", "install", "--quiet", "--no-deps", source, folder=folder)
    packages = run(scripts / "python", "-c", "import sysconfig; print(sysconfig.get_path('purelib'))", folder=folder)
    Path(packages.strip(), "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    installed = run(scripts / "python", "-c", "import survcore; print(survcore.__file__)", folder=folder)
    assert Path(installed.strip()).is_relative_to(packages.strip()), installed

    with serve(folder, [scripts / "survcore", "--no-browser", "--port"]) as server, chromium() as browser:
        visitor = Visitor(browser, server.url)
        visitor.sees("Your file stays on this computer")
        visitor.press("Lung cancer")
        visitor.sees("228 patients")
        visitor.go("Report", settle=False)
        visitor.main.get_by_role("button", name="Download workbook").wait_for(timeout=300_000)
        assert not visitor.foreign_requests
    print(f"Installed and ran: {folder.name}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        run(sys.executable, "-m", "build", "--wheel", "--outdir", scratch, PROJECT, folder=scratch)
        check(next(scratch.glob("*.whl")), scratch / "wheel")
        check(f"git+{PROJECT.as_uri()}", scratch / "git")
