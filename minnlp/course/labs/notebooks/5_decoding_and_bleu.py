# %% [markdown]
# # Lab 5: Decoding and BLEU
#
# A model only gives probabilities for the next token. *Decoding* turns them into a sentence, and BLEU says how
# good that sentence is. The first run downloads t5-small, which is 240 MB.

# %% tags=["parameters"]
PROMPT = "translate English to German: The sunflower is yellow."
SENTENCES = 16
BEAMS = [1, 2, 4, 8]

# %%
import time
from collections import Counter
from statistics import mean

import minnlp
from minnlp.course.labs import data
from minnlp.course.labs.tools import bars, heatmap, lines
from minnlp.internals.explorer import explore
from minnlp.metrics.naive import ngrams

t5 = minnlp.load("t5-small")

# %% [markdown]
# ## Greedy decoding
#
# Take the likeliest token at each step, and never look back. Each column is a step, and `·` marks a
# piece that continues a word.

# %%
greedy = explore(t5, PROMPT)
greedy.plot("candidates")

# %% [markdown]
# **Try it.** The output says "The sunflowers are yellow". At which step did it go wrong, and how close was the
# race? Score the right translation's tokens with `t5.force(PROMPT, "Die Sonnenblume ist gelb.")`.
#
# ## Beam search
#
# A likely token may lead to an unlikely sentence. Beam search keeps several beginnings alive, and drops the
# worst at each step. A finished output's score is its log-probability divided by its length.

# %%
for beams in [1, 3]:
    best = t5.generate(PROMPT, beams=beams)
    print(f"beams={beams}  score {best.score:.3f}  {best.text}")
explore(t5, PROMPT, beams=3).only("search")

# %% [markdown]
# **Try it.** Press **replay** above, and step through the search. Was the winner always in the lead? Find
# another sentence for which three beams give a different output than one.
#
# ## Sampling
#
# Or draw each token at random, by its probability. A *temperature* below 1 sharpens the probabilities first,
# and one above 1 flattens them.

# %%
samples = t5.generate([PROMPT] * SENTENCES, sample=True, temperature=0.8, seed=0, max_new_tokens=12)
bars(dict(Counter(sample.text for sample in samples).most_common()), "times drawn", digits=0)

# %% [markdown]
# **Try it.** Use temperatures of 0.3 and 2. At 2, can `top_p=0.5` rescue the German?
#
# ## BLEU
#
# BLEU counts the runs of 1 to 4 words, or *n-grams*, that an output shares with a reference translation. The `&`
# keeps the lower count, so a word earns nothing by being repeated.

# %%
reference = "the ferry leaves the harbour at seven every morning"
outputs = [
    "the ferry leaves the harbour at eleven every morning",
    "every morning at seven the boat departs from port",
    "morning every seven at harbour the leaves ferry the",
    "the the the the the the the the the",
    "the ferry leaves the harbour",
]


def precision(output, n):
    found, wanted = Counter(ngrams(output.split(), n)), Counter(ngrams(reference.split(), n))
    return (found & wanted).total() / found.total()


precisions = [[precision(output, n) for n in range(1, 5)] for output in outputs]
heatmap(precisions, outputs, [f"{n}-grams" for n in range(1, 5)], "share that the reference has")

# %% [markdown]
# The score is the geometric mean of a row, times a penalty for being shorter than the reference. A zero would wipe
# out the mean, so it is *smoothed* to a small number.

# %%
bars({output: minnlp.sentence_bleu(output, reference).score for output in outputs}, "BLEU", digits=1)

# %% [markdown]
# **Try it.** Rank the five outputs as a traveller would. Where does BLEU disagree? Does `minnlp.chrf`, which
# counts letters, do better?
#
# ## Is a wider beam worth its time?
#
# This small test set is model-written. A real one has thousands of sentences, translated by professionals.
# Watch both scores: a search can only look for what the model prefers.

# %%
prompts = [f"translate English to German: {sentence}" for sentence in data.ENGLISH[:SENTENCES]]
references = data.GERMAN[:SENTENCES]
texts, scores = {}, {}
for beams in BEAMS:
    began = time.perf_counter()
    results = t5.generate(prompts, beams=beams)
    texts[beams] = [result.text for result in results]
    scores[beams] = minnlp.bleu(texts[beams], references).score
    own, seconds = mean(result.score for result in results), time.perf_counter() - began
    print(f"beams={beams}  the model's own score {own:.3f}  BLEU {scores[beams]:.1f}  {seconds:.1f} s")
lines({"t5-small": scores}, "beams", "BLEU")

# %% [markdown]
# Before you believe that curve, ask how much of it is luck. The *paired bootstrap* draws new test sets from this one
# at random, and compares two systems on each.

# %%
test = minnlp.paired_bootstrap(texts[BEAMS[-1]], texts[BEAMS[0]], references)
low, high = test.interval
print(f"{BEAMS[-1]} beams against {BEAMS[0]}: {test.difference:+.1f} BLEU")
print(f"the 95% interval is {low:+.1f} to {high:+.1f}")
for narrow, wide in zip(texts[BEAMS[0]], texts[BEAMS[-1]], strict=True):
    if narrow != wide:
        print(f"\n  {narrow}\n  {wide}")

# %% [markdown]
# **Try it.** Does the interval hold 0? Its width shrinks with the square root of the number of sentences. How many
# would you need to be sure of a gain of one point? On the 3,003 sentences of WMT14's test set, four beams raise this
# model's BLEU from 24.0 to 24.8.
