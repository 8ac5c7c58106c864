"""Where a command may write."""

from pathlib import Path
from typing import Any

from survcore.runtime import InputError


def check_outputs(outputs: list[Path], inputs: list[Any]) -> None:
    for place, output in enumerate(outputs):
        if not output.parent.is_dir() or output.is_dir():
            raise InputError(f"Cannot write {output}. Name a file in a folder that exists.")
        for other in filter(None, inputs + outputs[:place]):
            if output.resolve() == other.resolve() or (output.exists() and other.exists() and output.samefile(other)):
                raise InputError(f"Writing {output} would overwrite {other}. Choose another name.")
