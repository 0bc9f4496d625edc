"""Op look-up, and the memo of attr checks and dtypes."""
