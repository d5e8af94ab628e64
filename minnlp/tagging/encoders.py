"""Encoders give each word a state that knows its context.

Each maps words [batch, length, inputs] and `lengths` [batch] to states [batch, length, width]. A sentence
fills the first `lengths[row]` places of its row. Padding never reaches a word's state, so a sentence gets
the same states in any batch.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def word_mask(lengths: Tensor, length: int) -> Tensor:
    """True at words and False at padding: [batch, length]."""
    return torch.arange(length, device=lengths.device) < lengths[:, None]


def reverse_words(x: Tensor, lengths: Tensor) -> Tensor:
    """Turn each sentence of x [batch, length, width] back to front, and leave its padding at the end."""
    batch, length, _ = x.shape
    places = torch.arange(length, device=x.device)
    sources = torch.where(word_mask(lengths, length), lengths[:, None] - 1 - places, places)
    rows = sources + length * torch.arange(batch, device=x.device)[:, None]
    return x.flatten(0, 1).index_select(0, rows.flatten()).view(x.shape)


class BiLSTM(nn.Module):
    """One LSTM reads left to right and another right to left, and a word's state joins both of theirs.

    torch's own bidirectional LSTM would read the padding first on its way back, unless the batch is
    packed, and packed batches miss its fast kernel.
    """

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.rightward = nn.LSTM(inputs, hidden, batch_first=True)
        self.leftward = nn.LSTM(inputs, hidden, batch_first=True)

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        from_left, _ = self.rightward(x)
        from_right, _ = self.leftward(reverse_words(x, lengths))
        return torch.cat([from_left, reverse_words(from_right, lengths)], dim=2)


class LSTM(nn.Module):
    """Left to right only: a word's state knows nothing of the words after it."""

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.rightward = nn.LSTM(inputs, hidden, batch_first=True)

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        return self.rightward(x)[0]


class Window(nn.Module):
    """A linear layer on each word's features joined with its neighbours', which is a convolution.

    Beyond the sentence's ends, the features are zeros.
    """

    def __init__(self, inputs: int, width: int, words: int) -> None:
        super().__init__()
        self.convolution = nn.Conv1d(inputs, width, words, padding=words // 2)

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        """The CPU builds a kernel for each new shape. So the rows are joined into one of a round length."""
        (batch, length, _), layer = x.shape, self.convolution
        gap = int(layer.padding[0])
        joined = F.pad(x * word_mask(lengths, length)[:, :, None], (0, 0, 0, gap)).flatten(0, 1)
        rounded = F.pad(joined, (0, 0, 0, -len(joined) % 128))
        image = rounded[None, None].permute(0, 3, 1, 2)  # one row high; channels last need no copying
        states = F.conv2d(image, layer.weight[:, :, None], layer.bias, padding=(0, gap))[0, :, 0].T
        return states[: len(joined)].view(batch, length + gap, -1)[:, :length]


class MaxOverTime(nn.Module):
    """Collobert et al.'s sentence network: state[i] = max over words t of window[t] + distance[t - i].

    The paper feeds the distance t - i to the convolution, which is linear, so its part can be added after.
    Distances are clipped at `max_distance`, so all far words on one side share a term, and a running maximum
    of their windows serves every i. That makes the cost linear in the length, not quadratic.
    """

    def __init__(self, inputs: int, width: int, words: int, max_distance: int = 5) -> None:
        super().__init__()
        self.window, self.max_distance = Window(inputs, width, words), max_distance
        self.distances = nn.Parameter(torch.randn(2 * max_distance + 1, width))

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        length = x.shape[1]
        is_word = word_mask(lengths, length)[:, :, None]
        windows = self.window(x, lengths).where(is_word, -torch.inf)
        windows = F.pad(windows, (0, 0, self.max_distance, self.max_distance), value=-torch.inf)
        far_left = windows.cummax(1).values[:, :length]
        near = [windows[:, shift : shift + length] for shift in range(1, 2 * self.max_distance)]
        far_right = windows.flip(1).cummax(1).values.flip(1)[:, -length:]
        candidates = torch.stack([far_left, *near, far_right], dim=2) + self.distances
        return candidates.max(2).values.where(is_word, 0)
