// The header, the keys that work in every view, and the start.

/** A presenter's remote has only Page Down and Page Up, so it meets the search as a replay. */
function nextView(now) {
  const view = after(DATA.views, now.view);
  return view === "search" ? { view, ...REPLAY_START } : { view };
}

function toggleFullScreen() {
  if (document.fullscreenElement) document.exitFullscreen();
  else if (document.fullscreenEnabled) document.documentElement.requestFullscreen();
  return {};
}

const COMMON_KEYS = {
  ...Object.fromEntries(DATA.views.map((view, index) => [index + 1, () => ({ view })])),
  PageDown: nextView,
  PageUp: (now) => ({ view: after(DATA.views.toReversed(), now.view) }),
  ...keyPair("-", "+", (now, by) => moved(now, "zoom", by)),
  "=": (now) => moved(now, "zoom", 1),
  f: toggleFullScreen,
};

function onKey(event) {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const change = shown.keys[key]?.(picked, event) ?? COMMON_KEYS[key]?.(picked, event);
  if (!change) return;
  event.preventDefault();
  pick(change);
  revealCurrent();
}

function tab(view, index) {
  return choice("view", view, element("small", "", index + 1), document.getElementById(view).dataset.title);
}

function writeHeader() {
  if (DATA.views.length > 1) find("nav").append(...DATA.views.map(tab));
  const texts = find("#texts");
  find("#prompt").append(DATA.prompt);
  find("#output").append(DATA.text, DATA.finished ? "" : " …");
  find("#method").append(DATA.method);
  if (!DATA.finished) find("#method").append(", ", bold(`cut off at ${counted(DATA.output.length, "token")}`));
  texts.onclick = () => {
    if (!getSelection().isCollapsed) return; // the reader is copying the text
    texts.classList.toggle("open");
    rebuild();
  };
}

writeHeader();
followAddress();
rebuild();
addEventListener("keydown", onKey);
addEventListener("resize", rebuild);
// A notebook's frame may get its first layout only after this script has run, and no resize event says so.
if (!document.body.offsetWidth) {
  const watcher = new ResizeObserver(() => {
    if (!document.body.offsetWidth) return;
    watcher.disconnect();
    rebuild();
  });
  watcher.observe(document.body);
}
