// The attention weights, and what the two views of them share.

// `query` and `key` name the fields that hold a kind's selection. Kinds that show the same tokens share one.
const KINDS = {
  cross: {
    explanation: "Cross-attention: to write each token, the decoder looks at the input.",
    titles: ["input", "output"],
    verb: "To write",
    query: "token",
    key: "inputKey",
  },
  encoder: {
    explanation: "Encoder self-attention: each token of the input gathers context from all the others.",
    titles: ["input, looked at", "input, looking"],
    verb: "To encode",
    query: "inputQuery",
    key: "inputKey",
  },
  decoder: {
    explanation:
      "Decoder self-attention: to write each token, the decoder looks back at what it has written.",
    titles: ["written so far", "being written"],
    verb: "To write",
    query: "token",
    key: "outputKey",
  },
};

/** The reverse of `pack` in document.py. */
async function unpack(text) {
  const packed = atob(text);
  const bytes = new Uint8Array(packed.length).map((_, index) => packed.charCodeAt(index));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

for (const [name, stored] of Object.entries(DATA.attention?.kinds ?? {})) {
  Object.assign(KINDS[name], stored, { bytes: await unpack(stored.weights) });
}

if (DATA.attention) {
  const { cross, encoder } = KINDS;
  defineField("kind", Object.keys(KINDS));
  defineField("layer", [MEAN, ...range(Math.max(cross.layers, encoder.layers))], DATA.attention.layer);
  defineField("head", [MEAN, ...range(cross.heads)], DATA.attention.head);
  defineField("focus", ["query", "key", "cell"]); // a row of the matrix, a column, or where they meet
  defineField("inputKey", range(cross.keys.length));
  defineField("outputKey", range(cross.queries.length));
  const opening = pattern(picked)[picked.token];
  defineField("inputQuery", range(cross.keys.length), indexOfLargest(opening));
}

/** [queries][keys] weights of one head, or the mean over layers, heads or both. */
function pattern({ kind, layer, head }) {
  const { bytes, layers, heads, queries, keys } = KINDS[kind];
  const among = (index, count) => (index === MEAN ? range(count) : [index]);
  const included = among(layer, layers).flatMap((l) => among(head, heads).map((h) => l * heads + h));
  const rows = queries.map(() => new Float32Array(keys.length));
  for (const index of included) {
    let at = index * queries.length * keys.length;
    for (const row of rows) {
      for (let key = 0; key < row.length; key++) row[key] += (bytes[at++] / 255) ** 2 / included.length;
    }
  }
  return rows;
}

/** Add the pickers of kind, layer and head. Returns the kind, and the keys that both views have. */
function setUpAttention() {
  const kind = KINDS[picked.kind];
  const [layers, heads] = [[MEAN, ...range(kind.layers)], FIELDS.head.values];
  const existing = (layer) => clamp(layer, MEAN, kind.layers - 1); // the stacks can differ in depth
  picked.layer = existing(picked.layer);
  find(".controls").append(picker("kind", "kind"), picker("layer", "layer", layers), picker("head", "head"));
  const keys = {
    ...keyPair("ArrowUp", "ArrowDown", (now, by) => ({ layer: existing(now.layer + by) })),
    h: (now, event) => ({ head: after(event.shiftKey ? heads.toReversed() : heads, now.head) }),
    k: (now) => ({ kind: after(Object.keys(KINDS), now.kind) }),
  };
  return [kind, keys];
}

function selectQuery(kind, query) {
  return kind.query === "token" ? selectToken(query) : { [kind.query]: query, focus: "query" };
}

const selectKey = (kind, key) => ({ [kind.key]: key, focus: "key" });
const selectCell = (kind, query, key) => ({ ...selectQuery(kind, query), [kind.key]: key, focus: "cell" });

/** The selected query and key. One of them is null unless a cell is selected. */
function selection(now) {
  const kind = KINDS[now.kind];
  return {
    query: now.focus === "key" ? null : now[kind.query],
    key: now.focus === "query" ? null : now[kind.key],
  };
}

const column = (rows, key) => rows.map((row) => row[key]);

function strongest(labels, weights) {
  const pairs = labels.map((label, index) => [label, weights[index]]).sort((a, b) => b[1] - a[1]);
  return listShares(pairs.slice(0, 4).filter(([, weight], rank) => rank === 0 || weight >= 0.01));
}

function describeSelection(kind, rows, { query, key }) {
  if (query === null) {
    return [chip(kind.keys[key]), " is looked at by ", ...strongest(kind.queries, column(rows, key))];
  }
  const asker = [`${kind.verb} `, chip(kind.queries[query])];
  if (key === null) return [...asker, " it looks at ", ...strongest(kind.keys, rows[query])];
  return [...asker, ` it gives ${percent(rows[query][key])} of its attention to `, chip(kind.keys[key])];
}
