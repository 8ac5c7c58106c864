"""The `survcore` command."""

import argparse
import atexit
import gc
import io
import sys
from collections.abc import Sequence
from importlib import import_module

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
        print(f"survcore: {_in_flags(error)}", file=sys.stderr)
        return 1
    except MemoryError:
        print("survcore: This computer ran out of memory. Use fewer predictors, trees or resamples.", file=sys.stderr)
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
