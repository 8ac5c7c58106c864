"""The `survcore` command."""

import argparse
import io
import sys
from collections.abc import Sequence

from survcore.cli import dashboard, inspect, predict, report
from survcore.importer.flags import as_flags
from survcore.report import shell_words
from survcore.runtime import InputError

COMMANDS = {
    "inspect": (inspect, "say how a file is read"),
    "report": (report, "run the whole analysis and write its report"),
    "predict": (predict, "predict for a file of patients with a saved model"),
}


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):  # redirected on Windows, it cannot hold a name such as "≥65"
            stream.reconfigure(errors="backslashreplace")
    parser = argparse.ArgumentParser(prog="survcore", description="With no command, open the dashboard.")
    dashboard.add_arguments(parser)
    parser.set_defaults(run=dashboard.run)
    commands = parser.add_subparsers(metavar="COMMAND")
    for name, (module, summary) in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary.capitalize() + ".")
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    args = parser.parse_args(list(map(shell_words.restore, sys.argv[1:] if arguments is None else arguments)))
    try:
        return args.run(args)
    except (InputError, OSError) as error:
        print(f"survcore: {_in_flags(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


def _in_flags(error: Exception) -> str:
    """A question about the file lists its answers as flags, not as Python's keywords."""
    from survcore.importer import Question

    if not (isinstance(error, Question) and error.answers):
        return str(error)
    ways = (shell_words.join(as_flags(way)) for way in error.answers.values())
    return "\n  ".join([f"{error.text} Add one of:", *ways])
