"""The endpoints that a file seems to hold, as keywords for the user to choose among."""

from survcore.cohort.reading import OutcomeRule
from survcore.importer.cells.sheet import Sheet
from survcore.importer.outcome.endpoint import Endpoint
from survcore.importer.outcome.finding import find_endpoints
from survcore.importer.outcome.roles import could_be_status, is_date, is_trait, time_role
from survcore.importer.prepare.keywords import Part, check_parts

_MOST_ROWS = 12  # endpoints stacked in one column


def as_part(endpoint: Endpoint) -> Part:
    return check_parts(endpoint.keywords())[0]


def all_endpoints(sheet: Sheet) -> dict[str, Part]:
    """By their words: the file's endpoints, then any other status or date."""
    found = find_endpoints(sheet)
    singles = _singles(sheet, {endpoint.event for endpoint in found}, dated=True)
    return {str(endpoint): as_part(endpoint) for endpoint in found} | singles


def _singles(sheet: Sheet, taken: set[str | None], dated: bool) -> dict[str, Part]:
    """The times and then the statuses that are in no endpoint."""
    columns = [column for column in sheet.outer_columns() if column.name not in taken and column.kind != "empty"]
    times = [c for c in columns if (is_date(c) and dated) or time_role(c).score or c.description.unit]
    statuses = [column for column in columns if could_be_status(column) and not is_trait(column)]
    return {column.name: {"event": column.name} for column in times + statuses if not column.says("age")}


def further_endpoints(sheet: Sheet, offered: list[Endpoint], rule: OutcomeRule, id_name: str) -> dict[str, Part]:
    """By their words: the file's other endpoints, the same in its other rows, then single times and statuses."""
    others = [found for found in offered if not found.is_read_by(rule)]
    offers = {str(found): as_part(found) for found in others if found.start in (None, rule.start)}
    for name, values in rule.rows.items() if not any(found.where for found in others) else ():
        for level in [level for level in sheet[name].labels.levels if level not in values][:_MOST_ROWS]:
            other = Endpoint(rule.time, rule.event, rule.start, where={name: [level]})
            offers[f"The rows where {name} is {level}"] = as_part(other)
    taken = {id_name, *rule.time, rule.event, rule.start, rule.entry, *rule.rows, *(found.event for found in others)}
    return offers | _singles(sheet, taken | {found.time[0] for found in others}, rule.dated)


def words_for(part: Part, offers: dict[str, Part]) -> str:
    """A part may since have got the answers to some questions."""
    same = (
        words
        for words, offer in offers.items()
        if offer.get("where") == part.get("where")
        and all(part.get(key, value) == value for key, value in offer.items())
    )
    return next(same, part["event"])
