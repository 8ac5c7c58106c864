"""Try Survcore on another platform, from x86-64 Linux: `python tools/try_platform.py windows|arm FOLDER [TESTS...]`.

"windows" runs the quick tests and a dashboard under Wine, and "arm" the kernels' tests under qemu. They need
micromamba, and Debian's wine, wine64 and binutils, or
qemu-user-static. FOLDER keeps the foreign Python between runs.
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
    add_random_numbers(prefix)
    os.environ.update(WINEDLLOVERRIDES="ucrtbase=n", PYTHONPATH=str(PROJECT))
    # Under Wine, Python starts only if its standard streams are pipes.
    python = "bash", "-o", "pipefail", "-c", 'true | wine "$@" 2>&1 | cat', "wine", prefix / "python.exe"
    try:
        use_dashboard(folder, [*python, "-c", "from survcore.cli import main; main()", "--no-browser", "--port"])
        run(*python, "-m", "pytest", "-q", *(tests or QUICK_TESTS))
    finally:
        subprocess.run(["wineserver", "-k"], check=False)  # ends the processes of this WINEPREFIX only


def add_random_numbers(prefix: Path) -> None:
    """Wheels written in Rust take random numbers from a library that Wine 8 lacks. This one forwards to an older."""
    exports = prefix / "bcryptprimitives.def"
    exports.write_text("EXPORTS\nProcessPrng = advapi32.SystemFunction036\n")
    run("ld", "-m", "i386pep", "--shared", "--entry=0", "-o", exports.with_suffix(".dll"), exports)


def use_dashboard(folder: Path, command: list) -> None:
    with serve(folder, command) as server, chromium() as browser:
        visitor = Visitor(browser, server.url)
        visitor.upload(PROJECT / "sample_data" / "lung.csv")
        visitor.go("Forest")
        visitor.sees("trees took")
        visitor.go("Outliers")
        visitor.sees("Rank by this bootstrap test")
    print("The dashboard read a file, trained a forest and ran DBHT.", flush=True)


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
