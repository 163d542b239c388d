"""Users' bytes as text: UTF-8, UTF-16 or UTF-32, or else Windows' western code page."""

import math

from charset_normalizer import from_bytes

ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def detect_encoding(content: bytes) -> str:
    """The first of ``ENCODINGS`` in which all of ``content`` is valid, or else UTF-8.

    How natural the text looks is left out of it, by a sample of one byte: a table is no prose.
    """
    match = from_bytes(
        content, steps=1, chunk_size=1, threshold=math.inf, cp_isolation=ENCODINGS, preemptive_behaviour=False
    ).best()
    return match.encoding if match and match.encoding != "utf_8" else "utf_8_sig"


def decode_text(content: bytes, errors: str = "strict") -> str:
    """Without any byte order mark. ``errors`` is as in ``bytes.decode``."""
    return content.decode(detect_encoding(content), errors)
