"""The outcome, in words."""

from survcore.cohort.cohort import Note, Recipe
from survcore.cohort.wording import listing
from survcore.importer.choices import DATE_ORDERS
from survcore.importer.endpoints import Endpoint
from survcore.importer.messages import quoted
from survcore.importer.table import Table
from survcore.importer.vocabulary import meaning_of


def time_words(recipe: Recipe) -> str:
    first, *others = map(repr, recipe.time)
    ends = (
        f"{first} for events, otherwise {'the later of ' if len(others) > 1 else ''}{listing(others)}"
        if others
        else first
    )
    return f"The time from {recipe.start!r} to {ends}" if recipe.start else f"The time in {ends}"


def time_notes(table: Table, recipe: Recipe) -> list[Note]:
    unit = f"in {recipe.unit}" if recipe.unit else "in a unit that the file does not state"
    notes = [Note(f"Follow-up is {time_words(recipe).replace('The', 'the', 1)}, {unit}.")]
    if recipe.stated_unit not in (None, recipe.unit):
        text = f"The file gives the times in {recipe.stated_unit}. They are now called {recipe.unit}, not converted."
        notes.append(Note(text, "warning"))
    timed, marked = (table[name].names[-1].topic for name in (recipe.time[0], recipe.event))
    if timed and marked and not (timed.startswith(marked) or marked.startswith(timed)):
        text = f"{recipe.time[0]!r} seems to be about {timed}, but {recipe.event!r} about {marked}. Check the pair."
        notes.append(Note(text, "warning"))
    if recipe.date_order:
        notes.append(Note(f"Dates were read with the {DATE_ORDERS[recipe.date_order]}."))
    return notes


def status_notes(recipe: Recipe) -> list[Note]:
    events, censored = (quoted(values) or "no value" for values in (recipe.event_values, recipe.censored_values))
    censored = "a blank" if recipe.blank_is_censored and not recipe.censored_values else censored
    notes = [Note(f"In {recipe.event!r}, the event is {events}, and censoring is {censored}.")]
    if recipe.competing_values:
        text = f"Competing events: {quoted(recipe.competing_values)}."
        notes.append(Note(text))
    return notes


def endpoint_words(endpoint: Endpoint, recipe: Recipe) -> str:
    """What the event is, as far as the file says."""
    deaths = [meaning_of(value) in ("death", "other_death") for value in recipe.event_values]
    in_words = any(meaning_of(value) in ("competing", "event", "censored") for value in recipe.event_values)
    if in_words and endpoint.topic in ("", "death"):
        return " or ".join("death" if dead else value for value, dead in zip(recipe.event_values, deaths, strict=True))
    return endpoint.topic or ("death" if deaths and all(deaths) else "event")
