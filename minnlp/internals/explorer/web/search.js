// The search tree: a column for each step, with its candidates in order, each tied to its parent.

const STEPS = DATA.search ?? [];
const WINNING_STEP = DATA.output.length - 1;
// A beam search can go on after its winner has finished. Then one more step of the replay goes back to it.
const FINAL_STEP = WINNING_STEP < STEPS.length - 1 ? STEPS.length : WINNING_STEP;
const REPLAY_START = { replay: true, step: 0, rank: null };

defineField("step", between(0, FINAL_STEP));
defineField("rank", [null, ...range(Math.max(0, ...STEPS.map((nodes) => nodes.length)))]); // null: the winner
defineField("replay", [false, true]);

const EXPLANATIONS = {
  greedy: "Greedy search keeps the best token and never looks back. Beams would keep several paths.",
  sampled: "Sampling draws one token at random, by its probability, and never looks back.",
  beams: `Beam search extends each kept path by a token, ranks the results, and keeps the best ${DATA.beams}.`,
};

VIEWS.search = () => {
  find(".explanation").append(EXPLANATIONS[DATA.method] ?? EXPLANATIONS.beams);
  const present = new Set(STEPS.flat().map(nodeClass));
  for (const key of document.querySelectorAll(".controls .node")) {
    if (!present.has(key.classList[1])) key.remove();
  }
  const tree = find(".tree");
  const height = Math.max(...STEPS.map((nodes) => nodes.length));
  tree.style.gridTemplateRows = `auto repeat(${height}, 1fr)`;
  const columns = STEPS.map((nodes, step) => writeStep(tree, nodes, step));
  linkSteps(tree, columns);
  const [back, next, replay] = [".back", ".next", ".replay"].map(find);
  pressable(back, (now) => stepBy(now, -1));
  pressable(next, (now) => stepBy(now, 1));
  pressable(replay, toggleReplay);

  function draw(now) {
    const place = placeOf(now);
    const path = [columns[place.step][place.rank]];
    for (let step = place.step; step > 0; step--) path.unshift(columns[step - 1][path[0].parent]);
    const last = path.at(-1);
    columns.forEach((nodes, step) =>
      nodes.forEach((node) => {
        node.box.classList.toggle("current", node === last);
        node.link?.classList.toggle("followed", node === path[step]);
        for (const part of [node.box, node.link])
          part?.classList.toggle("later", now.replay && step > picked.step);
      }),
    );
    replay.textContent = now.replay ? "show all" : "replay";
    back.ariaDisabled = picked.step === 0;
    next.ariaDisabled = picked.step === FINAL_STEP;
    const text = path.map((node) => node.text).join("");
    const hypothesis = element("span", last.winner ? "hypothesis winner" : "hypothesis", bold(text));
    say(hypothesis, describeFate(last, place.step + 1));
  }

  const keys = {
    ...keyPair("ArrowLeft", "ArrowRight", (now, by) => stepBy(now, by) ?? {}),
    ...keyPair("PageUp", "PageDown", stepBy), // past either end, these change the view as usual
    ...keyPair("ArrowUp", "ArrowDown", rankBy),
    r: toggleReplay,
  };
  return { draw, keys };
};

/** The column and the row of the selected node. */
function placeOf({ step, rank }) {
  if (step === STEPS.length) return placeOf({ step: WINNING_STEP, rank });
  const nodes = STEPS[step];
  return { step, rank: clamp(rank ?? nodes.findIndex((node) => node.winner), 0, nodes.length - 1) };
}

/** Where the output has a token at this step, the other views follow. */
const selectNode = (step, rank) => ({ ...(step <= WINNING_STEP && selectToken(step)), step, rank });

function stepBy(now, by) {
  const step = now.step + by;
  return step < 0 || step > FINAL_STEP ? null : selectNode(step, null);
}

function rankBy(now, by) {
  return { rank: placeOf({ ...now, rank: placeOf(now).rank + by }).rank };
}

const toggleReplay = (now) => (now.replay ? { replay: false } : REPLAY_START);

/** Make a button do what a key does. */
function pressable(button, changeFrom) {
  button.onclick = () => {
    pick(changeFrom(picked) ?? {});
    revealCurrent();
  };
}

const nodeClass = (node) => (node.winner ? "winner" : node.fate);

function writeStep(tree, nodes, step) {
  tree.appendChild(element("h2", "", `step ${step + 1}`)).style.gridArea = `1 / ${step + 1}`;
  return nodes.map((node, rank) => {
    const parts = [element("span", "", node.label), element("small", "", signed(node.log_probability, 2))];
    const box = tree.appendChild(element("div", `node ${nodeClass(node)}`, ...parts));
    box.style.gridArea = `${rank + 2} / ${step + 1}`;
    return { ...node, box: pointable(box, () => selectNode(step, rank)) };
  });
}

function linkSteps(tree, columns) {
  const links = columns.slice(1).flatMap((nodes, before) =>
    nodes.map((node) => {
      const [from, to] = [columns[before][node.parent], node].map(({ box }) => boxWithin(tree, box));
      const [start, end] = [from, to].map((box) => box.y + box.height / 2);
      const middle = (from.right + to.left) / 2;
      const d = `M ${from.right} ${start} C ${middle} ${start} ${middle} ${end} ${to.left} ${end}`;
      node.link = shape("path", { d, class: nodeClass(node) });
      return node.link;
    }),
  );
  find(".links").append(...links.reverse()); // the likeliest on top
}

function describeFate({ fate, winner, score }, step) {
  if (fate === "finished" || fate === "cut") {
    const ending = fate === "cut" ? `Cut off at step ${step} by the length limit` : `Finished at step ${step}`;
    const verdict = winner ? "This is the output." : "It lost to a higher score.";
    return `${ending}. Allowing for its length, it scores ${signed(score, 3)}. ${verdict}`;
  }
  if (fate === "pruned") {
    return `Pruned at step ${step}: the search ${step < STEPS.length ? "went on" : "ended"} without it.`;
  }
  if (fate === "dead") return `Kept at step ${step}, but a dead end: nothing that grew from it was kept.`;
  return winner
    ? `Kept at step ${step}. The output grew from this.`
    : `Kept at step ${step}, but it lost later.`;
}
