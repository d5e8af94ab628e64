// Small tools for drawing. Text only ever enters the page as text nodes, so it cannot become markup.

const BLUE = [18, 79, 180];
const ORANGE = [245, 154, 35];
const JOINED = /^·(?=.)/; // marks a piece that continues a word
const UNKNOWN = "<unk>"; // continues a word too: a space before it is a token of its own

const range = (count) => [...Array(count).keys()];
const between = (low, high) => range(high - low + 1).map((index) => low + index);
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const indexOfLargest = (values) => values.indexOf(Math.max(...values));
const signed = (value, digits) => Number(value).toFixed(digits).replace("-", "−");
const counted = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
const find = (selector) => document.querySelector(selector);

function percent(share) {
  if (share < 0.001) return "<0.1%";
  if (share > 0.999) return ">99.9%";
  return `${(100 * share).toFixed(share < 0.1 || share > 0.99 ? 1 : 0)}%`;
}

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const bold = (text) => element("b", "", text);
const setZoom = (factor) => document.documentElement.style.setProperty("--zoom", factor);

/** The readout keeps its height, or the chart would move under the pointer. So long text gets smaller. */
function say(...parts) {
  const [readout, text] = [find(".readout"), element("div", "", ...parts)];
  readout.replaceChildren(text);
  shrinkToFit(text, 1.1, 0.7, () => text.offsetHeight <= readout.clientHeight);
}

/** Fill a node with a colour, at a strength from 0 to 1, and keep its text readable. */
function shade(node, strength, colour = BLUE) {
  const palest = [230, 235, 242];
  node.style.background = `rgb(${colour.map((full, i) => palest[i] + (full - palest[i]) * strength)})`;
  node.style.color = colour === BLUE && strength > 0.62 ? "white" : "";
}

/** Lay tokens out as running text, in which the pieces of a word touch. Returns a node for each. */
function writeSentence(parent, labels) {
  return labels.map((label, index) => {
    const token = element("span", "token", label.replace(JOINED, ""));
    const continues = index > 0 && (JOINED.test(label) || label === UNKNOWN);
    if (!continues) parent.append(element("span", "word"));
    parent.lastChild.append(token);
    return token;
  });
}

/** Give a node the largest type, between two sizes in rem, at which `fits()`. Says whether any did. */
function shrinkToFit(node, largest, smallest, fits) {
  for (let size = largest; size > smallest - 0.01; size -= 0.1) {
    node.style.fontSize = `max(${size}rem, var(--smallest-type))`;
    if (fits()) return true;
  }
  return false;
}

/** The same for a chart. It is fitted as if there were no zoom, or the fitting would undo the zoom. */
function fitType(node, largest, smallest, fits) {
  const zoom = document.documentElement.style.getPropertyValue("--zoom");
  setZoom(1);
  const fitted = shrinkToFit(node, largest, smallest, fits);
  setZoom(zoom);
  return fitted;
}

/** Where a node lies within the scrolled contents of an ancestor. */
function boxWithin(ancestor, node) {
  const outer = ancestor.getBoundingClientRect();
  const { x, y, width, height } = node.getBoundingClientRect();
  return new DOMRect(x - outer.x + ancestor.scrollLeft, y - outer.y + ancestor.scrollTop, width, height);
}

function markCurrent(nodes, current, className = "current") {
  nodes.forEach((node, index) => node.classList.toggle(className, index === current));
}

/** Chips keep a token that is a comma apart from the words around it. */
const chip = (label) => element("b", "chip", label);

const overflows = (pane) => pane.scrollWidth > pane.clientWidth || pane.scrollHeight > pane.clientHeight;

/** From [label, share] pairs. */
function listShares(pairs) {
  return pairs.flatMap(([label, share]) => [element("span", "share", chip(label), ` ${percent(share)}`), " "]);
}
