"""The functions behind the commands. The top-level package offers them, and imports each on first use."""
