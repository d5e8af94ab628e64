// The logit lens reads the decoder's layers; DecoderLens decodes from the encoder's.

for (const [field, view] of Object.entries({ depth: "logit-lens", reading: "decoder-lens" })) {
  if (DATA[view]) defineField(field, range(DATA[view].length), DATA[view].length - 1);
}

VIEWS["logit-lens"] = (stage) => {
  const layers = DATA["logit-lens"];
  const length = DATA.output.length;
  const table = find(".lens");
  table.style.gridTemplateColumns = `max-content repeat(${length}, auto)`;
  const cells = layers.flatMap(({ name, guesses, chosen }, depth) => {
    table.append(element("div", "layer", name));
    return guesses.map(([[best]], token) => {
      const cell = element("div", best === DATA.output[token] ? "guess right" : "guess", best);
      shade(cell, chosen[token]);
      return table.appendChild(pointable(cell, () => ({ depth, ...selectToken(token) })));
    });
  });
  table.append(
    element("div", "layer", "output"),
    ...DATA.output.map((label) => element("div", "output", label)),
  );
  fitType(table, 1, 0.8, () => table.offsetWidth <= stage.clientWidth); // a longer one scrolls

  function draw({ depth, token }) {
    markCurrent(cells, depth * length + token);
    const { name, guesses, chosen } = layers[depth];
    const isListed = guesses[token].some(([label]) => label === DATA.output[token]);
    const real = isListed ? [] : [" The real output: ", ...listShares([[DATA.output[token], chosen[token]]])];
    const likeliest = isListed ? guesses[token] : guesses[token].slice(0, 2); // to leave room
    say(`Read from ${name}: `, ...listShares(likeliest), ...real);
  }
  return { draw, keys: { ...ACROSS_TOKENS, ...down("depth") } };
};

VIEWS["decoder-lens"] = (stage) => {
  const wordsOf = (text) => text.split(/((?:[\p{L}\p{N}]|<unk>)+)/u); // every second part is a word
  const real = new Set(wordsOf(DATA.text));
  const rows = DATA["decoder-lens"].map(({ name, text }, reading) => {
    const parts = wordsOf(text).map((part, index) => (index % 2 && real.has(part) ? bold(part) : part));
    const row = element("div", "reading", element("span", "layer", name), element("p", "", ...parts));
    return stage.appendChild(pointable(row, () => ({ reading })));
  });
  const last = rows.at(-1).lastChild;
  fitType(
    stage,
    1.6,
    0.9,
    () => stage.scrollHeight <= stage.clientHeight && last.scrollHeight <= last.clientHeight + 2,
  );

  function draw({ reading }) {
    markCurrent(rows, reading);
    markCurrent(rows, picked.reading, "open"); // not on a preview, or rows would move under the pointer
  }
  return { draw, keys: down("reading") };
};
