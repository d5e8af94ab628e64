"""Hypothesis strategies for models, sources and decoding settings."""

from dataclasses import replace
from typing import Any

from hypothesis import strategies as st

from minnlp.decoding.settings import FROM_TRANSFORMERS, SAMPLING_ONLY
from minnlp.errors import require
from minnlp.keywords import check_keywords
from minnlp.t5.config import END, UNKNOWN, Config
from minnlp.testing.case import Case
from minnlp.testing.models import TINY

FEWEST_TOKENS = 8  # in a vocabulary. Among so few, beams often end, which is where most of their bugs lie.
SAMPLING = {"sample", "do_sample", *SAMPLING_ONLY}
OTHER_NAMES = {"eos_token_id": "end", "end_ids": "end", "max_examples": "examples"}
T5_1_1 = replace(TINY, activation="gelu_new", gated=True, tied_head=False, scale_output=False)

seeds = st.integers(0, 2**20)
"""Seeds for `random_model`."""

words = st.integers(UNKNOWN + 1, FEWEST_TOKENS - 1)
"""Ordinary ids that every tiny vocabulary has."""

configs = st.builds(
    Config,
    vocab_size=st.integers(20, 40),
    d_model=st.sampled_from([12, 16]),
    d_head=st.sampled_from([4, 6]),
    d_hidden=st.sampled_from([16, 20]),
    heads=st.integers(1, 3),
    encoder_layers=st.integers(1, 2),
    decoder_layers=st.integers(1, 3),
    buckets=st.sampled_from([8, 12]),
    max_distance=st.sampled_from([9, 20]),
    activation=st.sampled_from(["relu", "gelu_new", "relu", "gelu", "silu"]),
    gated=st.booleans(),
    tied_head=st.booleans(),
    scale_output=st.booleans(),
    norm_epsilon=st.sampled_from([1e-6, 1e-2]),
)
"""Tiny configurations with every mix of T5's switches, including mixes that no published model has."""


def batches(longest: int = 22, most: int = 5) -> st.SearchStrategy[list[list[int]]]:
    """Ragged sources. Id 0 may turn up inside one, where it is a token and not padding."""
    source = st.integers(0, longest).flatmap(lambda n: st.lists(st.integers(0, 19), min_size=n, max_size=n))
    return st.lists(source.map(lambda ids: [*ids, END]), min_size=1, max_size=most)


@st.composite
def published_configs(draw: st.DrawFn) -> Config:
    """Tiny forms of the original T5 and of T5 1.1, which is also Flan-T5's and mT5's design."""
    design, layers = draw(st.sampled_from([TINY, T5_1_1])), draw(st.integers(1, 2))
    vocab_size = draw(st.sampled_from([FEWEST_TOKENS, 11, TINY.vocab_size]))
    return replace(design, vocab_size=vocab_size, encoder_layers=layers, decoder_layers=layers)


def cases(*, batched: bool = False, **choices: Any) -> st.SearchStrategy[Case]:
    """The cases that the checks draw. No source holds id 0, so a mask may be made by comparing with it.

    Args:
        batched: Give a case up to three sources.
        **choices: For any attribute of `Case`, a value, a list of values or a strategy. The model, the
            sources and `max_new_tokens` vary by default, and other settings keep their defaults.
    """
    require({"samples cannot be compared; check greedy decoding or beams": not choices.keys() & SAMPLING})
    check_keywords(choices, Case.__match_args__, FROM_TRANSFORMERS | OTHER_NAMES)
    # An empty source is left out, since engines may refuse it: CTranslate2 returns no tokens for it.
    source = st.lists(words, min_size=1, max_size=16).map(lambda ids: [*ids, END])
    defaults = {
        "sources": st.lists(source, min_size=1, max_size=3 if batched else 1),
        "config": published_configs(),
        # With `integers`, Hypothesis would spend a third of its cases on outputs of one token.
        "max_new_tokens": st.sampled_from(range(1, 21)),
        "seed": st.sampled_from(range(1, 1000)),
    }
    chosen = {name: as_strategy(name, choice) for name, choice in choices.items()}
    return st.builds(Case, **defaults | chosen).map(made_consistent)


def as_strategy(name: str, choice: Any) -> st.SearchStrategy[Any]:
    if isinstance(choice, st.SearchStrategy):
        return choice
    is_one_value = name in ("sources", "target") or not isinstance(choice, list | tuple | range | set)
    values = [choice] if is_one_value else list(choice)
    require({f"{name} is empty; give at least one value": bool(values)})
    for value in values:
        Case(**{"sources": [[END]], name: value})  # which refuses a bad value now, and not when it is drawn
    return st.sampled_from(values)


def made_consistent(case: Case) -> Case:
    """The attributes are drawn apart, so that each shrinks alone, and may not fit together."""
    vocab_size = max(case.config.vocab_size, case.highest_id + 1, 2 * case.beams)
    return replace(
        case,
        config=replace(case.config, vocab_size=vocab_size),
        min_new_tokens=min(case.min_new_tokens, case.max_new_tokens),
    )
