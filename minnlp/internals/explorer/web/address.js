// The state is kept in the address, so that a reload or a bookmark comes back to it.

const HAS_ADDRESS = window === window.top; // in a notebook's frame, the address is the notebook's

function writeAddress() {
  const changed = Object.keys(FIELDS).filter((name) => picked[name] !== FIELDS[name].initial);
  const parameters = new URLSearchParams(changed.map((name) => [name, picked[name]]));
  history.replaceState(null, "", `#${parameters}`);
}

/** The address only chooses among a field's own values, so none of its text can enter the page. */
function readAddress() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  for (const [name, { values, initial }] of Object.entries(FIELDS)) {
    picked[name] = values.find((value) => String(value) === parameters.get(name)) ?? initial;
  }
}

/** Call this once all the fields are defined. */
function followAddress() {
  if (!HAS_ADDRESS) return;
  readAddress();
  // Not on each change: browsers limit how often a page may write its address, and a held key repeats.
  addEventListener("keyup", writeAddress);
  addEventListener("click", writeAddress);
  addEventListener("hashchange", () => {
    readAddress();
    rebuild();
  });
}
