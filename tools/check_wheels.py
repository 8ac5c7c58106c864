"""Check that what `uv run survcore` would install has a wheel on each system, so that nobody needs a compiler."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent
PYTHONS = "3.11", "3.12", "3.13", "3.14"
SYSTEMS = {
    "x86_64-pc-windows-msvc": PYTHONS,
    "aarch64-apple-darwin": PYTHONS,
    "x86_64-apple-darwin": PYTHONS[:-1],
    "x86_64-manylinux_2_28": PYTHONS,
}


def uv(*words: str, folder: Path) -> None:
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *words], cwd=folder, check=True, stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        # A copy, so that the versions are chosen afresh, as they are for a new user.
        copy = Path(name, "project")
        shutil.copytree(PROJECT, copy, ignore=shutil.ignore_patterns(".*", "__pycache__", "uv.lock"))
        uv("export", "--python", sys.executable, "--no-emit-project", "--no-hashes", "-o", "chosen.txt", folder=copy)
        for system, versions in SYSTEMS.items():
            for version in versions:
                target = "--python-platform", system, "--python-version", version
                uv("pip", "compile", "chosen.txt", "--no-deps", "--only-binary", ":all:", *target, folder=copy)
            print(f"Wheels alone serve {system}, with Python {', '.join(versions)}")
