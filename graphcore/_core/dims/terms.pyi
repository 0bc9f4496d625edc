"""The table of interned expressions."""

from typing import final

@final
class Terms: ...
