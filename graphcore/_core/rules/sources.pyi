"""Constants, placeholders, and ops that hand a tensor on."""
