"""The `survcore` command, and what its parts share: where they may write, and how they speak."""

import argparse
import atexit
import gc
import io
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from survcore.cli import dashboard
from survcore.runtime import InputError

# Each is a module of this package. Only the one asked for is loaded, so that the dashboard starts at once.
COMMANDS = {
    "inspect": "say how a file is read",
    "report": "run the whole analysis and write its report",
    "predict": "predict for a file of patients with a saved model",
}


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):  # redirected on Windows, it cannot hold a name such as "≥65"
            stream.reconfigure(errors="backslashreplace")
    # The libraries make half a million objects, which Python would search for garbage again and again, and at exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    parser = argparse.ArgumentParser(prog="survcore", description="With no command, open the dashboard.")
    dashboard.add_arguments(parser)
    parser.set_defaults(run=dashboard.run)
    commands = parser.add_subparsers(metavar="COMMAND")
    words = sys.argv[1:] if arguments is None else arguments
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary.capitalize() + ".")
        if name in words:
            module = import_module(f"survcore.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    args = parser.parse_args(words)
    try:
        return args.run(args)
    except (InputError, OSError) as error:
        tell(f"survcore: {_in_flags(error)}")
        return 1
    except MemoryError:
        tell("survcore: This computer ran out of memory. Use fewer predictors, trees or resamples.")
        return 1
    except KeyboardInterrupt:
        return 130


def _in_flags(error: Exception) -> str:
    """A question about the file lists its answers as flags, not as Python's keywords."""
    from survcore.cli.flags import as_flags
    from survcore.cohort.wording import command_words
    from survcore.importer import Question

    if not (isinstance(error, Question) and error.answers):
        return str(error)
    return error.spelled(lambda answer: command_words(as_flags(answer)))


def tell(words: str, end: str = "\n") -> None:
    """Standard output is kept for results."""
    print(words, end=end, file=sys.stderr, flush=True)


def check_outputs(outputs: list[Path], inputs: list[Any]) -> None:
    for place, output in enumerate(outputs):
        if not output.parent.is_dir() or output.is_dir():
            raise InputError(f"Cannot write {output}. Name a file in a folder that exists.")
        for other in filter(None, inputs + outputs[:place]):
            if output.resolve() == other.resolve() or (output.exists() and other.exists() and output.samefile(other)):
                raise InputError(f"Writing {output} would overwrite {other}. Choose another name.")
