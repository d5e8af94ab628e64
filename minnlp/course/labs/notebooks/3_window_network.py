# %% [markdown]
# # Lab 3: The window network
#
# In *Natural Language Processing (Almost) from Scratch* (2011), Collobert et al. tag a word by looking only at a
# window of words round it. The network is so small that you will build all of it here, in PyTorch.
#
# The sentences are those of lab 2. For real text, set `DATA` to the name of a `.conllu` file.

# %% tags=["parameters"]
DATA = ""
SENTENCES = 2500
STEPS = 400

# %%
from collections import Counter

import torch
from torch import nn
from torch.nn import functional as F

from minnlp.course.labs import data
from minnlp.course.labs.tools import bars, heatmap, lines, scatter

sentences = data.tagged_sentences(SENTENCES, DATA)
test, train = sentences[: len(sentences) // 5], sentences[len(sentences) // 5 :]

counts = Counter(word for sentence in train for word, _ in sentence)
words = ["(edge)", "(unknown)", *(word for word, count in counts.most_common() if count > 1)]
tags = sorted({tag for sentence in sentences for _, tag in sentence})
word_ids = {word: number for number, word in enumerate(words)}
EDGE, UNKNOWN = 0, 1


def windows(sentence, width):
    """[words, width]: the ids of each word and its neighbours."""
    ids = torch.tensor([word_ids.get(word, UNKNOWN) for word in sentence])
    return F.pad(ids, (width // 2, width // 2), value=EDGE).unfold(0, width, 1)


example = ["the", "guards", "book", "the", "light", "book", "."]
for window in windows(example, 5):
    print(*(f"{words[number]:>10}" for number in window))


# %% [markdown]
# Each row is one training example, whose answer is the tag of its middle word.
#
# **Try it.** Words that occur only once share the id of `(unknown)`. What would the network do with a new word if
# every training word had an id of its own?
#
# ## The network
#
# Look up a vector for each word of the window, lay the vectors end to end, and pass them through one hidden layer.


# %%
def window_network(width):
    embedding = nn.Embedding(len(words), 50)
    nn.init.normal_(embedding.weight, std=0.01)
    return nn.Sequential(
        embedding,  # [batch, width] → [batch, width, 50]
        nn.Flatten(),  # → [batch, width × 50]
        nn.Linear(width * 50, 300),
        nn.Hardtanh(),
        nn.Linear(300, len(tags)),  # → a score for each tag
    )


def examples(sentences, width):
    inputs = torch.cat([windows([word for word, _ in sentence], width) for sentence in sentences])
    return inputs, torch.tensor([tags.index(tag) for sentence in sentences for _, tag in sentence])


def fit(width):
    torch.manual_seed(0)
    network, (inputs, targets), losses = window_network(width), examples(train, width), {}
    optimizer = torch.optim.Adam(network.parameters(), lr=0.003)
    for step in range(STEPS):
        batch = torch.randint(len(inputs), (128,))
        loss = F.cross_entropy(network(inputs[batch]), targets[batch])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses[step] = loss.item()
    return network, losses


network, losses = fit(width=5)
lines({"one batch": losses}, "step", "loss")

# %% [markdown]
# **Try it.** The loss starts near the log of the number of tags. Why? What does a learning rate of 0.3 do to the curve?

# %%
heatmap(network(windows(example, 5)).softmax(-1), example, tags, "probability of each tag")


# %% [markdown]
# **Try it.** Give `example` another first word, and draw that picture again. Which rows can change, and which cannot?
#
# ## How wide should the window be?


# %%
def accuracy(network, inputs, targets):
    return (network(inputs).argmax(-1) == targets).float().mean().item()


by_width = {width: accuracy(fit(width)[0], *examples(test, width)) for width in [1, 3, 5, 7, 9]}
lines({"test words": by_width}, "words in the window", "accuracy")

# %% [markdown]
# A window of 1 has no context, so it can do no better than each word's most frequent tag.
#
# **Try it.** A wider window sees all that a narrower one does. Why might it still do worse? Give it four times
# the `SENTENCES` and `STEPS`, and look again.
#
# ## Which neighbours matter?
#
# Hide one place of the window at a time, and count how much accuracy is lost.

# %%
inputs, targets = examples(test, 5)
lost = {}
for place, name in enumerate(["two before", "one before", "the word itself", "one after", "two after"]):
    hidden = inputs.clone()
    hidden[:, place] = UNKNOWN
    lost[name] = accuracy(network, inputs, targets) - accuracy(network, hidden, targets)
bars(lost, "accuracy lost", digits=3)

# %% [markdown]
# ## What did the vectors learn?
#
# They began as tiny random numbers. Here are those of the commonest words, flattened to the two directions in which
# they differ most, and coloured by each word's most frequent tag.

# %%
pairs = Counter(pair for sentence in train for pair in sentence)
usual_tag = {word: tag for (word, tag), _ in reversed(pairs.most_common())}
vectors = network[0].weight.detach()[2:202]
centred = vectors - vectors.mean(0)
points = centred @ torch.linalg.svd(centred).Vh[:2].T
groups = {tag: points[[usual_tag[word] == tag for word in words[2:202]]] for tag in tags}
scatter({tag: group for tag, group in groups.items() if len(group) > 2}, "word vectors")

# %% [markdown]
# **Try it.** Use `torch.cdist` to find the words nearest to `dog`. Are they like it in meaning, or only in grammar?
# What would the network have to be trained on to learn the meaning?
#
# The library has this network too, with the paper's feature for capital letters and an optional CRF:
# `minnlp.train_tagger(train, "my-tagger", preset="window")`.
