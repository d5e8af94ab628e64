"""Small random T5s, in minnlp and in transformers, that end their sentences at varied steps."""

import torch
from hypothesis import strategies as st

from minnlp.decoding import scheduler
from minnlp.decoding.beam import BeamSearch
from minnlp.decoding.search import Search
from minnlp.decoding.settings import Settings
from minnlp.t5.cached_decoder import PlainDecoder
from minnlp.t5.checkpoint import stored_name
from minnlp.t5.config import END, Config
from minnlp.t5.config_file import config_as_json
from minnlp.t5.model import T5

TINY = Config(
    vocab_size=24,
    d_model=16,
    d_head=4,
    d_hidden=24,
    heads=3,
    encoder_layers=2,
    decoder_layers=2,
    buckets=8,
    max_distance=12,
)
seeds = st.integers(0, 2**20)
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


def batches(longest=22, most=5):
    """Ragged sources. Id 0 may turn up inside one, where it is a token and not padding."""
    source = st.integers(0, longest).flatmap(lambda n: st.lists(st.integers(0, 19), min_size=n, max_size=n))
    return st.lists(source.map(lambda ids: [*ids, END]), min_size=1, max_size=most)


@torch.no_grad()
def random_model(config=TINY, seed=0):
    torch.manual_seed(seed)
    model = T5(config).eval()
    for name, weight in model.named_parameters():
        if "norm" in name:
            weight.uniform_(0.5, 1.5)
        elif "position_bias" in name or "query" in name:
            weight.mul_(4)  # sharp attention, so that positions matter
    if config.tied_head:
        model.decoder.norm.weight[::2] *= -1  # or else a tied head only repeats its input
    size = model.head.weight.std() * model.decoder.output_scale * config.d_model**0.5
    model.decoder.norm.weight.mul_(2 / size)
    model.head.weight[END] *= 1.7
    return model


def in_transformers(model):
    import transformers

    theirs = transformers.T5ForConditionalGeneration(
        transformers.T5Config(**config_as_json(model.config))
    ).eval()
    theirs.config.scale_decoder_outputs = model.config.scale_output
    if not model.config.tied_head:
        theirs.lm_head.weight = torch.nn.Parameter(torch.empty_like(theirs.lm_head.weight))
    weights = dict(theirs.named_parameters())
    for name, weight in model.named_parameters():
        weights.pop(stored_name(name, model.config)).data.copy_(weight.data)
    assert not weights
    return theirs


def make_searches(sources, **settings):
    settings = Settings(**{"max_new_tokens": 20} | settings)
    kind = BeamSearch if settings.beams > 1 else Search
    return [kind(source, settings, END, number) for number, source in enumerate(sources)]


def decode(model, sources, run=None, **settings):
    """The finished searches, from the plain decoder unless `run` is given."""
    searches = make_searches(sources, **settings)
    list(run(searches) if run else scheduler.run(PlainDecoder(model, 2**30, 1024), searches))
    return searches


def best_ids(searches):
    return [list(search.finished[0].ids) for search in searches]
