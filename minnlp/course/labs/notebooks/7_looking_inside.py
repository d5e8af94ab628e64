# %% [markdown]
# # Lab 7: Looking inside
#
# You will look at what T5 does while it translates, and then change it to test what you think you saw. The first
# run downloads t5-small, which is 240 MB.

# %% tags=["parameters"]
PROMPT = "translate English to German: I have read the green book."

# %%
import minnlp
from minnlp import internals
from minnlp.course.labs.tools import heatmap
from minnlp.internals.explorer import explore, plot_grid

t5 = minnlp.load("t5-small")
page = explore(t5, PROMPT)
page

# %% [markdown]
# **Try it.** Point at a German word to see where it looks. German puts the verb last: does its line cross the
# others? Click in the frame, and press `H` to go through the heads. How many of them align words?
#
# ## Attention as alignment
#
# A *trace* holds every value that the model computed, each under a name. One head's attention, added up over the
# pieces of each word, shows which word translates which.

# %%
trace = t5.trace(PROMPT)
print(len(trace.names), "values, such as", trace.names[5])
plot_grid(internals.align(trace, heads=[(4, 3)]))

# %% [markdown]
# **Try it.** That is head 3 of layer 4. Try a head of layer 0, and then leave out `heads` for the mean of all.
#
# ## When does it know the answer?
#
# Each decoder layer adds to the same vector. The *logit lens* reads that vector after each layer as if it were the
# last, and shows the token that would win. `·` marks a piece that continues a word, and `␣` is a space.

# %%
page.plot("logit-lens")

# %% [markdown]
# **Try it.** Which words are settled early, and which only at the end? Why does the row `embedding` repeat the
# token before?
#
# ## Looking is not proof
#
# A head may look at the right word and still not matter. To find out, switch it off. A *sweep* does that to each
# head in turn, and measures the change in the log-probability of the translation.

# %%
switch_off = internals.zero("decoder.[345].cross_attention.mixed")
effects = internals.sweep(t5, PROMPT, trace.ids, switch_off)
plot_grid(effects)

# %%
print("nothing off:       ", trace.text)
with t5.edit(internals.zero("decoder.4.cross_attention.mixed", heads=[3])):
    print("the aligning head: ", t5.generate(PROMPT).text)
with t5.edit(internals.zero("decoder.4.cross_attention.mixed")):
    print("its whole layer:   ", t5.generate(PROMPT, max_new_tokens=15).text)
with t5.edit(switch_off):
    print("layers 3, 4 and 5: ", t5.generate(PROMPT, max_new_tokens=15).text)

# %% [markdown]
# **Try it.** Is the best aligner the head that matters most? What is the smallest set of heads whose loss spoils
# the translation?
#
# ## Where is the target language kept?
#
# Ask for French, but *patch* in one vector from the run that asked for German. The two prompts differ in only
# one token.

# %%
french = PROMPT.replace("German", "French")
streams = ["encoder.embedding", "encoder.0.after_feed_forward", "encoder.5.after_feed_forward"]
for name in streams:
    with t5.edit(internals.patch(name, trace, positions=3)):
        print(f"{name:<30}", t5.generate(french).text)

patches = internals.patch(streams, trace, positions=range(7))
grid = internals.sweep(t5, french, trace.ids[:1], patches, by="positions")
title = f"gain in the log-probability of {trace.target_tokens[0]}"
heatmap(grid.values, grid.rows, grid.columns, title)

# %% [markdown]
# At the embedding, the one token decides. After that, attention has copied the request to other tokens.
#
# **Try it.** Patch `positions=range(5)`, which is the whole request, at the last layer. Which language wins? Then
# patch only the sentence's tokens. You can put `explore(t5, french)` inside `with t5.edit(...)` to see the
# edited model.
