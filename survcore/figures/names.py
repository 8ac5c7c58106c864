"""Long names, shortened so that they can still be told apart."""

import textwrap

from survcore.figures.theme import plain


def distinct_names(names: list[str], width: int) -> list[str]:
    """At most `width` characters each. A cut falls in the middle, or else on what the names have in common."""
    names = [" ".join(name.split()) for name in names]
    short = [_cut_middle(name, width) for name in names]
    for clash in set(short):
        alike = {name for name, cut in zip(names, short, strict=True) if cut == clash}
        if len(alike) > 1:
            same = next((at for at, letters in enumerate(zip(*alike, strict=False)) if len(set(letters)) > 1), 0)
            skipped = max(0, same - width // 4)
            again = {name: _cut_middle("…" * bool(skipped) + name[skipped:], width) for name in alike}
            short = [again.get(name, cut) for name, cut in zip(names, short, strict=True)]
    if len(set(short)) < len(set(names)):
        return [f"{number}. {_cut_middle(name, width - 4)}" for number, name in enumerate(names, 1)]
    return short


def wrapped(name: str, width: int) -> str:
    """Inert, and in lines of at most `width` characters."""
    return "<br>".join(map(plain, textwrap.wrap(name, width)))


def _cut_middle(name: str, width: int) -> str:
    return name if len(name) <= width else f"{name[: width - width // 2 - 1]}…{name[-(width // 2) :]}"
