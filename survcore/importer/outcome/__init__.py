"""Which columns hold the follow-up and the event, and each row's outcome."""
