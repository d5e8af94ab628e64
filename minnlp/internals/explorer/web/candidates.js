// The output, and the likeliest tokens at one step of it.

VIEWS.candidates = (stage) => {
  const steps = DATA.candidates;
  const chosen = steps.map((options) => options.find((option) => option.chosen));
  const sentence = find(".sentence");
  const tokens = writeSentence(sentence, DATA.output);
  tokens.forEach((node, token) => {
    pointable(node, () => selectToken(token));
    shade(node, 1 - chosen[token].probability, ORANGE);
  });
  fitType(sentence, 2.2, 0.8, () => sentence.offsetHeight < 0.3 * stage.clientHeight);

  function draw({ token }) {
    markCurrent(tokens, token);
    find(".bars").replaceChildren(...steps[token].flatMap(candidateBar));
    const { label, rank, probability } = chosen[token];
    const place = rank === 1 ? "its first choice" : `only its choice number ${rank}`;
    say(`At step ${token + 1} the model wrote `, chip(label), ` at ${percent(probability)}, ${place}.`);
  }
  return { draw, keys: ACROSS_TOKENS };
};

function candidateBar({ label, probability, chosen }) {
  const bar = element("div", "bar");
  bar.style.width = `calc((100% - 5rem) * ${probability})`; // the rest is for the number
  const emphasis = chosen ? "chosen" : "";
  return [element("div", `name ${emphasis}`, label), element("div", emphasis, bar, percent(probability))];
}
