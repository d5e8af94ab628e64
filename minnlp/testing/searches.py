"""Runs minnlp's own decoders on lists of ids, with no tokenizer, and keeps all that each search found."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from minnlp.decoding import scheduler
from minnlp.decoding.beam import BeamSearch
from minnlp.decoding.search import Search
from minnlp.decoding.settings import Settings
from minnlp.t5.cached_decoder import PlainDecoder
from minnlp.t5.config import END
from minnlp.t5.model import T5


def make_searches(sources: Iterable[Sequence[int]], end: int = END, **keywords: Any) -> list[Search]:
    keywords.setdefault("max_new_tokens", 20)
    settings = Settings(**keywords)
    kind = BeamSearch if settings.beams > 1 else Search
    return [kind(source, settings, end, number) for number, source in enumerate(sources)]


def decode(
    model: T5,
    sources: Iterable[Sequence[int]],
    run: Callable[[list[Search]], Iterable[object]] | None = None,
    **keywords: Any,
) -> list[Search]:
    """The finished searches, from the plain decoder unless `run` is given."""
    searches = make_searches(sources, **keywords)
    list(run(searches) if run else scheduler.run(PlainDecoder(model, 2**30, 1024), searches))
    return searches


def best_ids(searches: Iterable[Search]) -> list[list[int]]:
    return [list(search.finished[0].ids) for search in searches]
