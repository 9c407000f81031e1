"""Quotation of user text in messages."""


def truncate_text(text: str) -> str:
    return text if len(text) <= 40 else f"{text[:40]}..."


def quote_text(text: str) -> str:
    """Return `text` truncated, quoted and escaped to one line, for a message."""
    return repr(truncate_text(text))
