"""Keep one action from cutting off the one before it."""

from functools import cache
from typing import Any

from streamlit.runtime.state import SafeSessionState


@cache
def run_to_their_end() -> None:
    """Streamlit abandons a callback when another message arrives, and never calls it again: an upload or note is lost.

    There is no setting for it. `runner.fastReruns` is off too, or the next run would start beside the callback.
    """
    run_callbacks = SafeSessionState.on_script_will_rerun

    def uninterrupted(state: SafeSessionState, *arguments: Any, **options: Any) -> None:
        fields = vars(state)
        interrupt, fields["_yield_callback"] = fields["_yield_callback"], lambda: None
        try:
            run_callbacks(state, *arguments, **options)
        finally:
            fields["_yield_callback"] = interrupt

    SafeSessionState.on_script_will_rerun = uninterrupted  # type: ignore[assignment]
