import pytest
import torch

from minnlp.tagging.encoders import LSTM, BiLSTM, MaxOverTime, Window

LENGTHS = torch.tensor([3, 9, 1, 6])


@pytest.fixture
def words():
    torch.manual_seed(0)
    return torch.randn(4, 9, 5)


@pytest.mark.parametrize(
    ("kind", "sizes"), [(LSTM, [4]), (BiLSTM, [4]), (Window, [4, 5]), (MaxOverTime, [4, 3])]
)
def test_a_sentence_gets_the_same_states_alone_and_in_a_padded_batch(words, kind, sizes):
    encoder = kind(5, *sizes)
    together = encoder(words, LENGTHS)
    assert together.isfinite().all()
    for row, length in enumerate(LENGTHS):
        alone = encoder(words[row, None, :length], length[None])
        torch.testing.assert_close(together[row, :length], alone[0])


def test_max_over_time_equals_its_quadratic_definition(words):
    encoder = MaxOverTime(5, 16, 3, max_distance=2)
    windows = encoder.window(words, LENGTHS)[1]
    distances = (torch.arange(9) - torch.arange(9)[:, None]).clamp(-2, 2)
    expected = (windows + encoder.distances[distances + 2]).amax(1)
    torch.testing.assert_close(encoder(words, LENGTHS)[1], expected)
