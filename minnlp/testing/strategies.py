"""Hypothesis strategies for models, sources and decoding settings."""

from hypothesis import strategies as st

from minnlp.t5.config import END, Config

seeds = st.integers(0, 2**20)
"""Seeds for `random_model`."""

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
