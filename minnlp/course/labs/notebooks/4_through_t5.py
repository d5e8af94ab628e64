# %% [markdown]
# # Lab 4: A sentence through T5
#
# You will carry one sentence through a real Transformer by hand, from its letters to its translation. Keep
# `minnlp/t5/model.py` open beside this notebook: each step here is a few lines there. The first run downloads
# t5-small, which is 240 MB.

# %% tags=["parameters"]
PROMPT = "translate English to German: The goldfish is small."

# %%
import torch

import minnlp
from minnlp.course.labs.tools import bars, heatmap

t5 = minnlp.load("t5-small", device="cpu")
model, tokenizer = t5.model.requires_grad_(False), t5.tokenizer

ids = tokenizer.encode(PROMPT)
tokens = [tokenizer.pieces[number] for number in ids]
print(*zip(tokens, ids, strict=True))

# %% [markdown]
# The tokenizer cuts the text into pieces from a fixed vocabulary. `▁` marks the start of a word, and `</s>` the end of
# the text.
#
# **Try it.** Encode your name, a long number and a word of Greek. Which take many pieces, and which are lost?
#
# ## Tokens become vectors
#
# Each id picks one row of a table. Tokens that are used alike have rows that point the same way.

# %%
source = torch.tensor([ids])  # a batch of one sentence
x = model.embedding(source)
print("[batch, tokens, d_model] =", list(x.shape))

table = model.embedding.weight
similarity = torch.cosine_similarity(table, table[tokenizer.encode("small")[0]], dim=-1)
nearest = similarity.topk(8).indices.tolist()
bars({tokenizer.pieces[number]: similarity[number].item() for number in nearest}, "cosine with ▁small")

# %% [markdown]
# **Try it.** Look up other words. Are opposites near or far? Which languages do the neighbours come from?
#
# ## Where is each token?
#
# Nothing in those vectors says where a token stands. T5 tells its attention instead: each head adds a learned
# number to its scores, which depends only on how far the key is from the query.

# %%
bias = model.encoder.position_bias(len(ids))  # [batch, heads, queries, keys]
middle = len(ids) // 2
heads = [f"head {head}" for head in range(bias.shape[1])]
heatmap(bias[0, :, middle], heads, tokens, f"position bias for the query {tokens[middle]}")

# %% [markdown]
# **Try it.** Which heads prefer the tokens to the left, and which those to the right?
#
# ## Self-attention
#
# Each token asks a question, its *query*, and offers a *key* and a *value*. Where a query fits a key, the token takes
# in much of that value.

# %%
layer = model.encoder.layers[0]
attention = layer.self_attention
normed = layer.self_attention_norm(x)
queries = attention.split_heads(attention.query(normed))  # [batch, heads, tokens, d_head]
keys = attention.split_heads(attention.key(normed))
values = attention.split_heads(attention.value(normed))
pattern = (queries @ keys.mT + bias).softmax(-1)

head = 0
heatmap(pattern[0, head], tokens, tokens, f"head {head}: where each row's token looks")

# %% [markdown]
# **Try it.** Look at the other heads, and compare each with its row of the last picture. Then leave out `+ bias`.
# Put it back before you go on.
#
# ## The rest of the layer
#
# The heads' results are joined and *added* to the token's vector. A feed-forward network then works on each token
# alone, and its result is added too. That is a whole layer, as the comparison shows.

# %%
mixed = (pattern @ values).transpose(1, 2).flatten(2)
by_hand = x + attention.output(mixed)
by_hand = by_hand + layer.feed_forward(layer.feed_forward_norm(by_hand))
print("the same as the model's layer:", torch.allclose(by_hand, layer(x, bias), atol=1e-2))

stream = [x]
for each in model.encoder.layers:
    stream.append(each(stream[-1], bias))
likeness = torch.cat([torch.cosine_similarity(state, x, dim=-1) for state in stream])
depths = ["embedding", *(f"after layer {number}" for number in range(len(stream) - 1))]
heatmap(likeness, depths, tokens, "cosine of each token's vector with its embedding")

# %% [markdown]
# Layer by layer, most vectors turn further from their embeddings, as they take in the words round them.
#
# ## The decoder chooses a token
#
# The decoder reads what it has written so far, which at first is only the start token, and attends to the encoder's
# vectors. Its last vector gives a score, or *logit*, to each token of the vocabulary.

# %%
encoded = model.encode(source, source_mask=source != 0)
START, END = 0, 1


def next_probabilities(output):
    hidden = model.decode(torch.tensor([[START, *output]]), encoded)
    return model.logits(hidden[0, -1]).softmax(-1)


probabilities = next_probabilities([])
likeliest = probabilities.topk(6).indices.tolist()
bars({tokenizer.pieces[number]: probabilities[number].item() for number in likeliest}, "probability")

# %% [markdown]
# **Try it.** A German article depends on the gender of its noun, so the model must choose the noun before it
# writes it. Change the noun in `PROMPT` to `cat`, `house` and `lighthouse`. For which is it least sure?
#
# ## And again, until it ends

# %%
output = []
while END not in output and len(output) < 40:
    output.append(next_probabilities(output).argmax().item())
print("by hand:    ", tokenizer.decode(output))

trace = t5.trace(PROMPT, "*.pattern")
print("the library:", trace.text)
looks = trace["decoder.4.cross_attention.pattern"].mean(0)
heatmap(looks, trace.target_tokens, tokens, "where decoder layer 4 looks for each row's token")

# %% [markdown]
# **Try it.** Start from `output = tokenizer.encode("Klein")[:-1]`. Can the model finish a sentence that it would
# not have begun? Then ask for French or Romanian in `PROMPT`.
