"""One way to write a command that sh, PowerShell and Windows's Command Prompt all read alike."""

import re
from collections.abc import Iterable

# Within double quotes each of these still means something to one of the shells, so it is written by its number.
_SPECIAL = re.compile(r'["$`\\%!“”„\x00-\x1f\x7f]|\{(?=U\+)')
_BY_NUMBER = re.compile(r"\{U\+([0-9A-F]{4})?\}")
_BARE = re.compile(r"[A-Za-z0-9_./=:+-][A-Za-z0-9_./=:+@-]*")
_FLAG = re.compile(r"--[a-z-]+")


def join(words: Iterable[str]) -> str:
    written: list[str] = []
    words = list(words)
    for word, following in zip(words, [*words[1:], "--"], strict=True):
        if word:
            text = _SPECIAL.sub(lambda found: f"{{U+{ord(found[0]):04X}}}", word)
            written.append(text if _BARE.fullmatch(text) else f'"{text}"')
        elif _FLAG.fullmatch(written[-1]) and following.startswith("--"):  # Windows PowerShell drops a bare ""
            written[-1] += "="
        else:
            written.append('"{U+}"')
    return " ".join(written)


def padded(command: str, columns: int) -> str:
    """With further spaces, so that a page of about this many columns wraps it between words and not at a hyphen.

    A line break or a hyphen that does not break would spoil it for pasting.
    """
    lines = [""]
    for word in re.findall(r'(?:"[^"]*"|\S)+', command):
        if lines[-1] and len(lines[-1] + word) > columns - 4:
            lines.append("")
        lines[-1] += word + " "
    return "".join([*(line.ljust(columns + 2) for line in lines[:-1]), lines[-1].rstrip()])


def restore(word: str) -> str:
    """An argument as it was before `join`."""
    return _BY_NUMBER.sub(lambda found: chr(int(found[1], 16)) if found[1] else "", word)
