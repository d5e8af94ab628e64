"""A run resumes only on the data that it began with, which it knows by a hash."""

import hashlib
from collections.abc import Iterable


def digest(parts: Iterable[bytes | memoryview]) -> str:
    """The start of the SHA-256 of all parts. Runs store it, so what callers pass must never change."""
    sha256 = hashlib.sha256()
    for part in parts:
        sha256.update(part)
    return sha256.hexdigest()[:16]
