"""The function's code."""


def handle(event: dict[str, str], _context: object) -> str:
    return f"Hello, {event['name']}"
