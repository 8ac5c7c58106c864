"""A flag for every keyword of `load`, and back."""

import argparse
from typing import Any

from survcore.cli.prepare_options import add_prepare_options, preparation_from
from survcore.importer.flags import flag_for

# For each keyword: what its flag takes, and its help.
_ONE = {
    "sheet": ("NAME", "the sheet of a workbook"),
    "encoding": ("NAME", "the text encoding, such as cp1250"),
    "separator": ("MARK", "one character, tab or space"),
    "header_row": ("N", "the row of column names, from 1; 0 for none"),
    "decimal": ("MARK", "the decimal mark: . or ,"),
    "count": ("COLUMN", "how many patients each row stands for; '' for none"),
    "id": ("COLUMN", "the patient ID; '' for none"),
    "start": ("COLUMN", "the date on which follow-up begins"),
    "entry": ("COLUMN", "the time, age or date of late entry; '' for none"),
    "date_order": ("ORDER", "dmy, mdy or ymd"),
    "unit": ("UNIT", "the unit that the times are in: days, weeks, months, years, hours or minutes"),
    "event": ("COLUMN", "the status"),
    "blank_status": ("censored|unknown", "what a blank status means"),
    "unclear_event": ("event|censored|drop", "what an unreadable date of the event means"),
    "event_name": ("WORDS", "what to call the event, such as death"),
    "duplicates": ("drop|keep", "what to do with rows that copy another"),
    "conflicts": ("drop", "leave out patients whose rows disagree on the outcome"),
}
_SEVERAL = {
    "time": ("COLUMN", "the follow-up time or last date; or the time of the event, then that of the last contact"),
    "event_values": ("VALUE", "the statuses that are events"),
    "competing_values": ("VALUE", "the statuses that are competing events"),
    "censored_values": ("VALUE", "statuses that are censored, whatever they seem to say"),
    "group_columns": ("COLUMN", "columns that each hold the status of one group, as in Prism"),
    "missing": ("CODE", "further codes for a missing value"),
    "not_missing": ("CODE", "codes that are real values in this file"),
    "predictors": ("COLUMN", "use just these predictors"),
    "include": ("COLUMN", "use these as well as the default predictors"),
    "exclude": ("COLUMN", "do not use these predictors"),
}
_BY_COLUMN = {
    "where": (("COLUMN", "VALUE"), "keep the rows with this value; repeat for more values"),
    "between": (("COLUMN", "LOW", "HIGH"), "keep the rows in this range, ends included; '' for no limit"),
    "types": (("COLUMN", "number|category"), "how to read a predictor"),
    "references": (("COLUMN", "LEVEL"), "the reference level of a category"),
}


def add_load_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("how to read the file (each overrides a guess)")
    for key, (takes, text) in _ONE.items():
        group.add_argument(flag_for(key), metavar=takes, help=text)
    for key, (takes, text) in _SEVERAL.items():
        group.add_argument(flag_for(key), metavar=takes, help=text, nargs="*", action="extend")
    for key, (parts, text) in _BY_COLUMN.items():
        group.add_argument(flag_for(key), metavar=parts, help=text, nargs=len(parts), action="append")
    add_prepare_options(parser)


def choices_from(args: argparse.Namespace) -> dict[str, Any]:
    """The keywords of `load` for the flags that were given."""
    choices = {key: value for key in (*_ONE, *_SEVERAL) if (value := getattr(args, key)) is not None}
    for key in _BY_COLUMN:
        for column, *values in getattr(args, key) or ():
            chosen = choices.setdefault(key, {})
            if key == "where":
                chosen.setdefault(column, []).extend(values)
            else:
                chosen[column] = values if key == "between" else values[0]
    return choices | preparation_from(args)
