"""Telling users which keyword they probably meant."""

from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches

from minnlp.errors import UsageError


def check_keywords(
    given: Iterable[str], known: Collection[str], synonyms: Mapping[str, str] | None = None
) -> None:
    """Refuse the first unknown keyword. `synonyms` maps other libraries' names to ours."""
    for name in given:
        if name not in known:
            ours = {**(synonyms or {}), **{each: each for each in known}}
            nearest = get_close_matches(name, ours, n=1)
            advice = f"did you mean {ours[nearest[0]]}?" if nearest else f"choose from {', '.join(known)}"
            raise UsageError(f"unknown keyword {name}; {advice}")
