# %% [markdown]
# # Lab 6: Fine-tuning
#
# T5 treats every task as text in and text out. You will teach it a new one from a few hundred examples: rewriting a
# date in the standard form. The first run downloads t5-small, which is 240 MB.

# %% tags=["parameters"]
MODEL = "t5-small"
PAIRS = 240
TEST_PAIRS = 40

# %%
import math

import minnlp
from minnlp.course.labs import data
from minnlp.course.labs.tools import bars, heatmap, lines, logged, new_folder

pairs = data.dates(PAIRS + TEST_PAIRS)
test, train = pairs[:TEST_PAIRS], pairs[TEST_PAIRS:]
PREFIX = "date: "


def accuracy(t5):
    outputs = t5.generate([PREFIX + source for source, _ in test], max_new_tokens=10)
    for (source, target), output in zip(test[:4], outputs, strict=False):
        print(f"{source:>20} → {output.text:<24} wanted {target}")
    return sum(output.text == target for (_, target), output in zip(test, outputs, strict=True)) / len(test)


before = minnlp.load(MODEL)
accuracies = {"pretrained": accuracy(before)}


# %% [markdown]
# ## The loss
#
# In training, the decoder is given the right answer so far and is scored on the next token, which is called *teacher
# forcing*. A token's loss is minus the log of the probability that the model gave it.


# %%
def token_losses(t5, source, target):
    tokens = t5.force(PREFIX + source, target)
    names = [f"{place}. {t5.tokenizer.pieces[token.id]}" for place, token in enumerate(tokens, start=1)]
    return bars({name: -token.log_probability for name, token in zip(names, tokens, strict=True)}, "loss")


print(f"A blind guess would lose {math.log(len(before.tokenizer)):.1f} on each token.")
token_losses(before, "14 March 1987", "1987-03-14")

# %% [markdown]
# **Try it.** Try other dates. Does the tokenizer always cut at the hyphens? What might that make hard to learn?
#
# ## Training
#
# This is the slow cell. Each step lowers the mean loss of 8 pairs, and every pair is seen once.

# %%
settings = {"prefix": PREFIX, "model": MODEL, "batch_size": 8, "log_every": 2, "progress_bar": False}
folder = new_folder()
minnlp.finetune(train, folder, **settings)
curves = {"from pretrained weights": logged(folder, "loss")}

after = minnlp.load(folder)
accuracies["fine-tuned"] = accuracy(after)
lines(curves, "epoch", "training loss")

# %% [markdown]
# **Try it.** Give `after.generate` dates unlike those that it trained on, such as `date: 4 July 1776`,
# `date: the third of May 2001` and `date: 31 February 1990`. What has it really learned?
#
# ## What was pretraining worth?
#
# Train a small T5 from random weights on the same pairs, for the same number of steps.

# %%
scratch = new_folder()
minnlp.finetune(train, scratch, preset="scratch", epochs=1, **settings)
curves["from random weights"] = logged(scratch, "loss")
accuracies["from random weights"] = accuracy(minnlp.load(scratch))
print("exactly right:", {name: f"{share:.0%}" for name, share in accuracies.items()})
lines(curves, "epoch", "training loss")

# %% [markdown]
# **Try it.** That model is also smaller, so the comparison is not quite fair. Its steps are quick: give it 20 epochs,
# and then more pairs. What does it take to catch up?
#
# ## What changed?
#
# Here is how far the matrices of each sublayer moved, as a percentage of their size. We also ask for a translation
# again.

# %%
parts = ["self_attention", "cross_attention", "feed_forward"]
moved = []
for old, new in zip(before.model.decoder.layers, after.model.decoder.layers, strict=True):
    moved.append([])
    for part in parts:
        weights = zip(old.get_submodule(part).parameters(), new.get_submodule(part).parameters(), strict=True)
        shares = [((b - a).norm() / a.norm()).item() for a, b in weights]
        moved[-1].append(100 * sum(shares) / len(shares))

for name, t5 in {"before": before, "after": after}.items():
    print(f"{name:>6}:", t5.generate("translate English to German: We met on 14 March 1987.").text)
heatmap(moved, [f"decoder layer {number}" for number in range(len(moved))], parts, "change, in %")

# %% [markdown]
# **Try it.** Small changes were enough to learn the new task, and to spoil an old one, which is called *catastrophic
# forgetting*. Does `after` still translate a sentence with no date in it? Then add `lora=4` to the first `finetune`, which
# freezes the weights and learns a change of rank 4 to each matrix. How large is `folder / "adapter"`?
