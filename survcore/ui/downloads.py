"""A file that takes a while to write."""

from hashlib import sha256
from typing import Any

import streamlit as st

from survcore.runtime import Result
from survcore.ui import jobs


def media_type(kind: str, content: bytes) -> str:
    """The media type with a digest of `content`, so that a changed file gets a new address.

    Streamlit knows a large file by its type, name, length and three samples, and would serve the old one.
    """
    return f"{kind}; digest={sha256(content).hexdigest()[:16]}"


def offer_file(file: Result[Any], what: str, name: str, start: bool = True, **options: Any) -> bool:
    """Its progress, and then its button. Without `start` it waits, say for a file whose results it shares."""
    label, icon = f"Download {what}", ":material/download:"
    if not start:
        st.caption(f"The {what} comes next.")
        return False
    content = jobs.request(file, f"Writing the {what}")
    if content is None:
        return False
    if isinstance(content, str):
        content = content.encode()
    kind = media_type("text/html" if name.endswith(".html") else "application/octet-stream", content)
    # Not as a callable, whose address changes with each run: a click as another job ends would then fail.
    st.download_button(label, content, name, kind, icon=icon, on_click="ignore", **options)
    return True
