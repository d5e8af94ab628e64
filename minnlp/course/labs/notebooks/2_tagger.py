# %% [markdown]
# # Lab 2: A part-of-speech tagger
#
# You will train the BiLSTM tagger of chapter 11 of Surdeanu and Valenzuela-Escárcega's *Deep Learning for Natural
# Language Processing*, and see how it uses context.
#
# The sentences come from a small grammar. They are nonsense, but as in real English, many of their words can be
# either a noun or a verb. For real text, download a `.conllu` file from
# [Universal Dependencies](https://universaldependencies.org) and set `DATA` to its name. Expect lower scores.

# %% tags=["parameters"]
DATA = ""
SENTENCES = 2500
EPOCHS = 5

# %%
from collections import Counter, defaultdict

import minnlp
from minnlp.course.labs import data
from minnlp.course.labs.tools import bars, heatmap, lines, logged, new_folder
from minnlp.tagging.batches import Corpus

sentences = data.tagged_sentences(SENTENCES, DATA)
fifth = len(sentences) // 5
test, valid, train = sentences[:fifth], sentences[fifth : 2 * fifth], sentences[2 * fifth :]
for sentence in train[:3]:
    print(*(f"{word}/{tag}" for word, tag in sentence))

tags_of = defaultdict(Counter)
for sentence in train:
    for word, tag in sentence:
        tags_of[word][tag] += 1
tags = sorted({tag for counts in tags_of.values() for tag in counts})
words = ["the", "dog", "book", "light", "like", "her", "that"]
shares = [[tags_of[word][tag] / (tags_of[word].total() or 1) for tag in tags] for word in words]
heatmap(shares, words, tags, "how often each word has each tag")

# %% [markdown]
# **Try it.** Find the words that have three tags, with `[word for word in tags_of if len(tags_of[word]) > 2]`.
#
# ## A baseline with no context
#
# Give each word its most frequent tag, and call an unknown word a noun.

# %%
commonest = {word: counts.most_common(1)[0][0] for word, counts in tags_of.items() if counts}
right = [commonest.get(word, "NOUN") == tag for sentence in test for word, tag in sentence]
accuracies = {"most frequent tag": sum(right) / len(right)}
print(f"{accuracies['most frequent tag']:.1%} of the test words are right.")

# %% [markdown]
# ## The BiLSTM
#
# Each word becomes a vector. One LSTM reads the vectors from the left and another from the right, and a linear
# layer turns their two states at a word into a score for each tag. The textbook starts from pretrained vectors;
# here they are learned along with the rest.

# %%
settings = {"valid": valid, "epochs": EPOCHS, "batch_size": 32, "learning_rate": 0.005, "progress_bar": False}
folder = new_folder()
tagger = minnlp.train_tagger(train, folder, preset="textbook", **settings)

accuracies["BiLSTM"] = tagger.evaluate(test).accuracy
lines({"training": logged(folder, "loss"), "validation": logged(folder, "valid_loss")}, "epoch", "loss")


# %% [markdown]
# ## Watch it use context
#
# The same word gets a different vector of probabilities in each place.


# %%
def show(sentence):
    words = sentence.split()
    [(_, scores)] = tagger.emissions(Corpus([words], tagger.lexicon.vocabulary))
    return heatmap(scores[0, : len(words)].softmax(-1), words, tagger.tags.names, "probability of each tag")


show("the guards book the light book .")

# %% [markdown]
# **Try it.** `the guard reports sail .` can be read in two ways. Does the tagger hesitate? Then put a word that
# you have made up in several places of a sentence.
#
# ## Does it need to look ahead?
#
# An LSTM that reads only from the left must tag a word before it has seen the next one.

# %%
one_way = minnlp.train_tagger(train, new_folder(), preset="textbook", encoder="lstm", **settings)
accuracies["left-to-right LSTM"] = one_way.evaluate(test).accuracy
bars(dict(sorted(accuracies.items(), key=lambda item: item[1])), "test accuracy", digits=3)

# %% [markdown]
# **Try it.** Write two sentences that start with `she sees her` and need different tags for `her`. Give both to
# `one_way.predict` and to `tagger.predict`.
#
# ## What is left?

# %%
report = tagger.evaluate(test)
print(f"{report.accuracy:.1%} of the words and {report.sentence_accuracy:.1%} of the sentences are right.")
print(f"Of {report.unknown_words} words that training never saw, {report.unknown_accuracy:.1%} are right.")
for mistake in report.mistakes[:5]:
    print(f"  {mistake.true} taken for {mistake.predicted}: {mistake.context}")
kinds = Counter(f"{mistake.true} taken for {mistake.predicted}" for mistake in report.mistakes)
bars(dict(kinds.most_common(8)), "mistakes", digits=0)

# %% [markdown]
# **Try it.** This tagger sees all unknown words as one, although their endings often give them away. Train it
# again with `affixes=32`, which adds a vector for each word's beginning, ending and shape. What happens to the
# accuracy on unknown words?
