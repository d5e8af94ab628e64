import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st

from minnlp.decoding.sampling import sampling_weights
from minnlp.decoding.settings import Settings
from minnlp.t5.batch import pad
from minnlp.t5.config import END
from minnlp.testing.models import in_transformers, random_model
from minnlp.testing.reference import up_to_the_end
from minnlp.testing.searches import best_ids, decode
from minnlp.testing.strategies import batches, configs, seeds

constraints = st.just({}) | st.fixed_dictionaries(
    {
        "min_new_tokens": st.integers(0, 5),
        "no_repeat_ngram": st.sampled_from([0, 1, 2, 3]),
        "repetition_penalty": st.sampled_from([1.0, 0.8, 1.7]),
    },
    optional={"end_ids": st.lists(st.integers(1, 19), min_size=1, max_size=6, unique=True)},
)
THEIR_NAMES = {"no_repeat_ngram": "no_repeat_ngram_size", "beams": "num_beams", "end_ids": "eos_token_id"}


def reference(model, sources, options, **more):
    ids, mask = pad(sources)
    options = {THEIR_NAMES.get(name, name): value for name, value in options.items()}
    # transformers sizes its cache by the encoder's depth, and fails if the decoder is deeper.
    more["use_cache"] = model.config.decoder_layers <= model.config.encoder_layers
    return in_transformers(model).generate(
        ids, attention_mask=mask, return_dict_in_generate=True, output_scores=True, **options, **more
    )


@settings(max_examples=60)
@given(configs, seeds, batches(), constraints, st.integers(5, 14))
def test_greedy_ids_and_scores(config, seed, sources, constraints, limit):
    model, options = random_model(config, seed), constraints | {"max_new_tokens": limit}
    searches, expected = decode(model, sources, **options), reference(model, sources, options)
    assert best_ids(searches) == up_to_the_end(expected.sequences, options.get("end_ids", [END]))
    steps = torch.stack(expected.scores, 1).log_softmax(-1).gather(2, expected.sequences[:, 1:, None])
    for search, row in zip(searches, steps, strict=True):
        best = search.finished[0]
        assert search.score(best) == pytest.approx(float(row[: len(best.ids)].mean()), abs=1e-4)


@settings(max_examples=150)
@given(configs, seeds, batches(most=3), constraints, st.integers(5, 12), st.integers(2, 4), st.data())
def test_beam_n_best_ids_and_scores(config, seed, sources, constraints, limit, beams, data):
    options = constraints | {
        "beams": beams,
        "max_new_tokens": limit,
        "length_penalty": data.draw(st.sampled_from([1.0, 2.0, 0.0, -1.0, 0.6])),
        "early_stopping": data.draw(st.sampled_from([False, True, "never"])),
    }
    model = random_model(config, seed)
    searches = decode(model, sources, **options)
    expected = reference(model, sources, options, num_return_sequences=beams)
    assert [list(found.ids) for search in searches for found in search.finished] == up_to_the_end(
        expected.sequences, options.get("end_ids", [END])
    )
    scores = [search.score(found) for search in searches for found in search.finished]
    assert scores == pytest.approx(expected.sequences_scores.tolist(), abs=1e-4, rel=1e-4)


@given(seeds, st.floats(0.2, 3), st.integers(1, 30), st.floats(0.05, 1))
def test_sampling_draws_from_the_same_distribution(seed, temperature, top_k, top_p):
    logits = 2 * torch.randn(3, 30, generator=torch.Generator().manual_seed(seed))
    warpers = [
        transformers.TemperatureLogitsWarper(temperature),
        transformers.TopKLogitsWarper(top_k),
        transformers.TopPLogitsWarper(top_p),
    ]
    expected = transformers.LogitsProcessorList(warpers)(None, logits).softmax(-1)
    highest, tokens = logits.log_softmax(-1).topk(top_k)
    weights = sampling_weights(highest, Settings(sample=True, temperature=temperature, top_p=top_p))
    torch.testing.assert_close(torch.zeros(3, 30).scatter(1, tokens, weights), expected, atol=1e-5, rtol=1e-4)
