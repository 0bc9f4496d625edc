"""How names, shapes and counts are written for people."""


def printable(text: str) -> str:
    """With escapes for control characters, and for all else that could steer a terminal or break a line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def shape_text(shape: tuple[object, ...] | None) -> str:
    """Such as "[?, 128]"; "?" alone is an unknown rank."""
    return "?" if shape is None else f"[{', '.join('?' if size is None else str(size) for size in shape)}]"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
