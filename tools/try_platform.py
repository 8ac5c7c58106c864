"""Try Survcore on another platform, from x86-64 Linux: `python tools/try_platform.py windows|arm FOLDER [TESTS...]`.

"windows" runs the quick tests and a dashboard under Wine, and "arm" the kernels' tests under qemu. They need
micromamba, and Debian's wine and wine64, or qemu-user-static. FOLDER keeps the foreign Python between runs.
"""

import os
import subprocess
import sys
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(PROJECT))

from tests.browser.driver import Visitor, chromium, serve  # noqa: E402

PYTHON = "3.12"
QUICK_TESTS = ["-m", "not slow", "--ignore", "tests/browser"]
KERNEL_TESTS = [
    "tests/runtime/test_lanes.py", "tests/stats/test_concordance.py", "tests/forest/test_splits.py",
    "tests/outliers/test_dbht.py",
]  # fmt: skip


def run(*command: object) -> None:
    subprocess.run(list(map(str, command)), cwd=PROJECT, check=True)


def create(prefix: Path, platform: str, *packages: str) -> None:
    run("micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", "--platform", platform, *packages)


def install(site_packages: Path, platform: str, *packages: object) -> None:
    target = "--target", site_packages, "--python-platform", platform, "--python-version", PYTHON
    run(sys.executable, "-m", "uv", "pip", "install", "-q", "--only-binary", ":all:", *target, "pytest", *packages)


def windows(folder: Path, tests: list[str]) -> None:
    prefix = folder / "python"
    os.environ.update(WINEPREFIX=str(folder / "wine"), WINEDEBUG="-all")
    if not prefix.exists():
        run("winecfg", "-v", "win10")
        create(prefix, "win-64", f"python={PYTHON}")
        (prefix / "DLLs" / "_wmi.pyd").unlink()  # Wine cannot answer its queries
        # Later NumPy's matrix product crashes under Wine.
        extras = "numpy<2.4", "odfpy", "xlwt", "--no-binary", "odfpy"
        install(prefix / "Lib" / "site-packages", "x86_64-pc-windows-msvc", "-r", "requirements.txt", *extras)
    os.environ.update(WINEDLLOVERRIDES="ucrtbase=n", PYTHONPATH=str(PROJECT))
    python = "wine", prefix / "python.exe"
    launcher = "import sys; from survcore.cli import main; sys.exit(main())"
    with serve(folder, [*python, "-c", launcher, "--no-browser", "--port"]) as server, chromium() as browser:
        visitor = Visitor(browser, server.url)
        visitor.upload(PROJECT / "sample_data" / "lung.csv")
        visitor.go("Forest")
        visitor.sees("trees took")
        visitor.go("Outliers")
        visitor.sees("Rank by this bootstrap test")
    print("The dashboard read a file, trained a forest and ran DBHT under Wine.")
    run(*python, "-m", "pytest", "-q", *(tests or QUICK_TESTS))


def arm(folder: Path, tests: list[str]) -> None:
    prefix = folder / "python"
    if not prefix.exists():
        create(prefix, "linux-aarch64", f"python={PYTHON}", "sysroot_linux-aarch64=2.28", "libstdcxx")
        # scikit-survival has no wheel for ARM Linux, and the kernels do not use it.
        wanted = [line for line in (PROJECT / "requirements.txt").read_text().splitlines() if "survival" not in line]
        (folder / "requirements.txt").write_text("\n".join(wanted))
        site_packages = prefix / "lib" / f"python{PYTHON}" / "site-packages"
        install(site_packages, "aarch64-manylinux_2_28", "-r", folder / "requirements.txt")
    system = prefix / "aarch64-conda-linux-gnu" / "sysroot"
    # qemu's default processor has vector extensions under which NumPy's own matrix product is wrong.
    qemu = "qemu-aarch64-static", "-cpu", "cortex-a72", "-L", system
    run(*qemu, prefix / "bin" / "python", "-m", "pytest", "-q", *(tests or KERNEL_TESTS))


if __name__ == "__main__":
    scratch = Path(sys.argv[2]).resolve()
    scratch.mkdir(parents=True, exist_ok=True)
    {"windows": windows, "arm": arm}[sys.argv[1]](scratch, sys.argv[3:])
