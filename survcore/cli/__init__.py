"""The `survcore` command."""

import argparse
import sys
from collections.abc import Sequence

from survcore.cli import dashboard, inspect, report
from survcore.runtime import InputError

COMMANDS = {
    "inspect": (inspect, "say how a file is read"),
    "report": (report, "run the whole analysis and write its report"),
}


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="survcore", description="With no command, open the dashboard.")
    dashboard.add_arguments(parser)
    parser.set_defaults(run=dashboard.run)
    commands = parser.add_subparsers(metavar="COMMAND")
    for name, (module, summary) in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary.capitalize() + ".")
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    args = parser.parse_args(arguments)
    try:
        return args.run(args)
    except (InputError, OSError) as error:
        print(f"survcore: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
