// Two sentences, one above the other, with a line for each attention weight.

const FAINTEST_LINE = 0.03;

VIEWS.attention = (stage) => {
  const [kind, keys] = setUpAttention();
  find(".explanation").append(kind.explanation);
  stage.querySelectorAll("h2").forEach((title, side) => title.append(kind.titles[side]));
  const above = writeSentence(find(".keys"), kind.keys);
  const below = writeSentence(find(".queries"), kind.queries);
  above.forEach((node, key) => pointable(node, () => selectKey(kind, key)));
  below.forEach((node, query) => pointable(node, () => selectQuery(kind, query)));

  const oneLineEach = fitSentences(stage, [above, below]);
  stage.classList.toggle("wrapped", !oneLineEach);
  find(".links").style.height = `${stage.scrollHeight}px`;
  const [tops, bottoms] = [above, below].map((nodes) => nodes.map((node) => boxWithin(stage, node)));

  function draw(now) {
    const rows = pattern(now);
    const selected = selection(now);
    const fromAbove = selected.query === null;
    const weights = fromAbove ? column(rows, selected.key) : rows[selected.query];
    for (const node of [...above, ...below]) node.removeAttribute("style");
    (fromAbove ? below : above).forEach((node, index) => shade(node, Math.sqrt(weights[index])));
    markCurrent(above, fromAbove ? selected.key : null);
    markCurrent(above, fromAbove ? null : selected.key, "paired");
    markCurrent(below, selected.query);

    const lines = [];
    rows.forEach((row, query) =>
      row.forEach((weight, key) => {
        const asked = fromAbove ? key === selected.key : query === selected.query;
        // Between sentences that wrap, all the lines at once would be a tangle.
        if (weight >= FAINTEST_LINE && (asked || oneLineEach)) {
          lines.push(attentionLine(tops[key], bottoms[query], weight, asked));
        }
      }),
    );
    find(".links").replaceChildren(...lines);
    say(...describeSelection(kind, rows, selected));
  }

  function moveAlong(now, by) {
    if (now.focus === "key") return moved(now, kind.key, by);
    return selectQuery(kind, moved(now, kind.query, by)[kind.query]);
  }
  return { draw, keys: { ...keys, ...keyPair("ArrowLeft", "ArrowRight", moveAlong) } };
};

/** Keep each sentence to one line if that is legible, and say so. Otherwise let them wrap. */
function fitSentences(stage, sentences) {
  const oneLineEach = () => sentences.every((nodes) => nodes[0].offsetTop === nodes.at(-1).offsetTop);
  if (fitType(stage, 2.2, 1.2, oneLineEach)) return oneLineEach(); // a zoom may still wrap them
  const used = () => [...stage.querySelectorAll(".side")].reduce((sum, side) => sum + side.offsetHeight, 0);
  fitType(stage, 1.7, 0.8, () => used() < 0.75 * stage.clientHeight);
  return false;
}

function attentionLine(top, bottom, weight, asked) {
  const [from, to] = [top, bottom].map((box) => box.x + box.width / 2);
  const middle = (top.bottom + bottom.top) / 2;
  return shape("path", {
    d: `M ${from} ${top.bottom} C ${from} ${middle} ${to} ${middle} ${to} ${bottom.top}`,
    style: `stroke-width: ${0.06 + 0.7 * weight}rem; opacity: ${asked ? 0.5 + 0.45 * weight : 0.08 + 0.2 * weight}`,
  });
}
