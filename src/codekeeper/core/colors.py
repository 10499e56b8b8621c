"""A note can have any colour, and these are the ones that have names."""

COLORS = {
    "yellow": "#FFFFCC",
    "green": "#CCFFCC",
    "blue": "#CCE5FF",
    "pink": "#FFCCE5",
    "orange": "#FFE5CC",
    "purple": "#E5CCFF",
}


def color_name(color: str) -> str | None:
    """Return the name of a stored colour, if it has one."""
    return next((name for name, known in COLORS.items() if known == color), None)
