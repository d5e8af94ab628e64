// What the reader has picked. Pointing at something previews it; a click or a key makes it stay.
//
// A view is a function in VIEWS. It fills its template and returns:
//   draw(now)  shows a state, and is called on every change
//   keys       for each key, a function from the state to the change that the key makes, if it makes one

const DATA = JSON.parse(find("#data").textContent);
const VIEWS = {};
const MEAN = -1; // in place of a layer or a head: the average of them all
const LINGER = 150; // milliseconds, so that a preview does not flicker in the gaps between tokens

const ROOM_FOR_TWO_CHARTS = 700; // pixels. With less, or with a zoom, each chart gets the whole width
const ZOOM_LEVELS = between(-4, 7); // each is a tenth larger than the one before

const FIELDS = {};
const picked = {};
let previewed = {};
let lingering;
let shown;

/** Add a field to the state, with all the values that it can take. */
function defineField(name, values, initial = values[0]) {
  FIELDS[name] = { values, initial };
  picked[name] = initial;
}

defineField("view", DATA.views);
defineField("zoom", ZOOM_LEVELS, 0);
defineField("token", range(DATA.output.length), DATA.attention?.token); // a position in the output

/** The change that selects a token of the output, in every view. */
const selectToken = (token) => ({ token, focus: "query", step: token, rank: null });

function redraw() {
  const now = { ...picked, ...previewed };
  for (const button of document.querySelectorAll("button[data-field]")) {
    button.ariaPressed = String(now[button.dataset.field]) === button.dataset.value;
  }
  shown.draw(now);
}

function rebuild() {
  const main = find("main");
  setZoom(1.1 ** picked.zoom);
  main.dataset.view = picked.view;
  main.classList.toggle("stacked", picked.zoom > 0 || innerWidth < ROOM_FOR_TWO_CHARTS);
  main.replaceChildren(document.getElementById(picked.view).content.cloneNode(true));
  find("footer").append(find("#help").content.cloneNode(true));
  if (DATA.output.includes(UNKNOWN)) find(".marks").append(`, ${UNKNOWN} is not in the vocabulary`);
  shown = VIEWS[picked.view](find(".stage"));
  redraw();
  revealCurrent();
}

/** Unlike scrollIntoView, this never moves a notebook that the page sits in. */
function revealCurrent() {
  const node = find(".stage .current");
  if (!node) return;
  for (const pane of new Set([node.closest(".matrix-pane, .stage"), find(".stage")])) {
    const box = boxWithin(pane, node);
    const clearOfLabels = box.top - pane.clientHeight / 3; // which stay at the top of a matrix
    const top = clamp(pane.scrollTop, box.bottom + box.height / 2 - pane.clientHeight, clearOfLabels);
    pane.scrollTo(box.x + box.width / 2 - pane.clientWidth / 2, top);
  }
}

function pick(change) {
  Object.assign(picked, change);
  previewed = {};
  if (["view", "kind", "zoom"].some((field) => field in change)) rebuild();
  else redraw();
}

function preview(change) {
  clearTimeout(lingering);
  if (JSON.stringify(change) === JSON.stringify(previewed)) return;
  previewed = change;
  redraw();
}

/** `changeAt(event)` says what pointing at the node stands for. */
function pointable(node, changeAt) {
  node.onpointermove = (event) => preview(changeAt(event));
  node.onpointerleave = () => (lingering = setTimeout(preview, LINGER, {}));
  node.onclick = (event) => pick(changeAt(event));
  return node;
}

function choice(field, value, ...label) {
  const button = element("button", "", ...label);
  Object.assign(button.dataset, { field, value });
  button.onclick = () => pick({ [field]: value });
  return button;
}

function picker(title, field, values = FIELDS[field].values) {
  const buttons = values.map((value) => choice(field, value, value === MEAN ? "mean" : value));
  return element("div", "picker", element("span", "", title), ...buttons);
}

/** The change that moves a field along its values, and stops at either end. */
function moved(now, field, by) {
  const { values } = FIELDS[field];
  return { [field]: values[clamp(values.indexOf(now[field]) + by, 0, values.length - 1)] };
}

/** Two keys that go back and forth. `move(now, by)` gives the change. */
const keyPair = (less, more, move) => ({ [less]: (now) => move(now, -1), [more]: (now) => move(now, 1) });
const across = (field) => keyPair("ArrowLeft", "ArrowRight", (now, by) => moved(now, field, by));
const down = (field) => keyPair("ArrowUp", "ArrowDown", (now, by) => moved(now, field, by));
const ACROSS_TOKENS = keyPair("ArrowLeft", "ArrowRight", (now, by) => selectToken(moved(now, "token", by).token));

const after = (values, value) => values[(values.indexOf(value) + 1) % values.length];
