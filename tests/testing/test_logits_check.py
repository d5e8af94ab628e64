import pytest
import torch

from minnlp.testing import Case, Mismatch, Passed, check_logits, in_transformers

PADDED = Case([[5, 1], [3, 4, 6, 1]], target=(7, 3))


def own(case):
    return case.model(case.source_ids, case.decoder_ids, case.source_mask)


def transformers_with(change=lambda model: None):
    def forward(case):
        change(model := in_transformers(case.model))
        return model(case.source_ids, case.source_mask, decoder_input_ids=case.decoder_ids)

    return forward


def failure(*arguments, **options):
    with pytest.raises(Mismatch) as caught:
        check_logits(*arguments, **options)
    return str(caught.value)


def test_transformers_passes():
    assert check_logits(transformers_with(), examples=15) == Passed(15, 0)


@pytest.mark.parametrize(
    ("weight", "finding"),
    [
        ("encoder.block.1.layer.1.DenseReluDense.wo", "the next value, encoder.1.feed_forward.output"),
        ("decoder.block.0.layer.1.EncDecAttention.k", "the next value, decoder.0.cross_attention.output"),
        ("decoder.final_layer_norm", "the next value, decoder.normed"),
    ],
)
def test_a_fault_is_found_among_modules_with_other_names(weight, finding):
    forward = transformers_with(lambda model: model.get_submodule(weight).weight.data.mul_(1.1))
    assert finding in failure(forward, PADDED)


def test_named_values_are_compared_from_the_bottom_up():
    def forward(case, factor):
        states = case.model.encoder_states(case.source_ids, case.source_mask)
        return {"logits": factor * own(case), "encoder.normed": (factor * states).numpy()}

    assert check_logits(lambda case: forward(case, 1), PADDED) == Passed(1, 0)
    assert "first differs in encoder.normed" in failure(lambda case: forward(case, 2), PADDED)


def test_a_missing_mask_is_found_and_shrunk():
    def unmasked(case):
        return case.model(case.source_ids, case.decoder_ids, torch.ones_like(case.source_ids))

    found = failure(unmasked)
    assert "a row with padding" in found and "Case([[3, 1], [3, 3, 1]]" in found
    assert check_logits(unmasked, batched=False, examples=5) == Passed(5, 0)


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        (lambda logits: logits[:, -1], "is [2, 24], not [2, 3, 24]"),
        (lambda logits: logits * torch.nan, "yours is nan"),
        (lambda logits: logits.log_softmax(-1), "right up to decoder.normed"),
        (lambda logits: None, "Return a tensor"),
    ],
)
def test_slips_in_the_logits_are_named(slip, message):
    assert message in failure(lambda case: slip(own(case)), PADDED)
