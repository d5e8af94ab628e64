# %% [markdown]
# # Lab 1: A text classifier
#
# You will train the feed-forward classifier of chapter 7 of Surdeanu and Valenzuela-Escárcega's *Deep Learning
# for Natural Language Processing*, and find out what it has learned.
#
# The texts are already on your computer: they are docstrings from Python's standard library, and the label says
# what the module is about. For the textbook's AG News, set `DATA` to
# `"hf://datasets/fancyzhx/ag_news/data/train-*"`. Any table of texts and labels will do.

# %% tags=["parameters"]
DATA = ""
ROWS = 5000  # at most
EPOCHS = 12

# %%
from collections import Counter

import minnlp
from minnlp.classification.naive import bag_of_words
from minnlp.course.labs import data
from minnlp.course.labs.tools import bars, heatmap, lines, logged, new_folder

rows = data.labelled_texts(DATA)[:ROWS]
fifth = len(rows) // 5
test, valid, train = rows[:fifth], rows[fifth : 2 * fifth], rows[2 * fifth :]
for text, label in train[:4]:
    print(f"{label:>10}: {text[:75]}")
bars(dict(Counter(label for _, label in train).most_common()), "training texts", digits=0)

# %% [markdown]
# **Try it.** Work out the accuracy of always answering the largest class. A model has to beat that.
#
# ## A text becomes a vector
#
# The network never sees a text. It sees how often each word of its vocabulary occurs, which is called a *bag of
# words*. One more column counts all the other words.

# %%
texts = ["the thread locks the file", "the file locks the thread", "round the number"]
vocabulary = ["the", "file", "thread", "locks", "number"]
heatmap(bag_of_words(texts, vocabulary), texts, ["(unknown)", *vocabulary], "word counts")

# %% [markdown]
# **Try it.** The first two rows are the same. Write two film reviews with opposite meanings and the same bag.
#
# ## Training
#
# The counts go through 50 ReLU units, and then a linear layer gives each class a score. Training lowers the
# cross-entropy: minus the log of the probability that the softmax of those scores gives the true class.

# %%
settings = {"valid": valid, "epochs": EPOCHS, "batch_size": 32, "progress_bar": False}
folder = new_folder()
model = minnlp.train_classifier(train, folder, preset="textbook", **settings)

lines({"training": logged(folder, "loss"), "validation": logged(folder, "valid_loss")}, "epoch", "loss")

# %% [markdown]
# **Try it.** Set `EPOCHS` to 60, and run the cells again. The training loss goes on falling. When does the
# validation loss stop? Then add `dropout=0` to the call. Dropout is on in training and off in validation, so
# it changes the gap between the curves too.
#
# ## Which mistakes does it make?
#
# The test texts have played no part so far. Each row of the *confusion matrix* shows where the texts of one true
# class went.

# %%
report = model.evaluate(test)
print(f"accuracy {report.accuracy:.1%}")
heatmap(report.normalized_confusion, report.classes, report.classes, "true (rows) against predicted")

# %%
predictions = model.predict([text for text, _ in test])
mistakes = [
    (found.probability, found.label, label, text)
    for found, (text, label) in zip(predictions, test, strict=True)
    if found.label != label
]
for probability, found, label, text in sorted(mistakes, reverse=True)[:5]:
    print(f"{probability:.0%} sure of {found}, but it is {label}:\n    {text[:85]}")

# %% [markdown]
# **Try it.** Those are its most confident mistakes. For how many is the label, and not the model, to blame?
#
# ## Why did it say that?
#
# `explain` gives the words that add most to the winning class's lead over the second.

# %%
text = "Wait until the server has closed the connection."
print(model.predict(text))
bars(dict(model.explain(text)), "contribution to the lead, in logits")

# %% [markdown]
# **Try it.** Change one word so that the class changes. Then give it a sentence about cooking. How sure is it?
#
# ## Does the hidden layer help?
#
# The preset `linear` leaves it out. The preset `default` is linear too, but has better features: it keeps rare
# words, adds pairs of words and weights them by TF-IDF. It also starts from naive Bayes's weights.

# %%
accuracies = {"textbook": report.accuracy}
for preset in ["linear", "default"]:
    other = minnlp.train_classifier(train, new_folder(), preset=preset, **settings)
    accuracies[preset] = other.evaluate(test).accuracy
bars(accuracies, "test accuracy", digits=3)

# %% [markdown]
# **Try it.** Which mattered more, the network or its features? With n test texts, an accuracy a is uncertain by
# about 2 √(a (1 − a) / n). Which of these differences are larger than that? Is the linear network worse, or only slower
# to learn? More `EPOCHS` will tell.
