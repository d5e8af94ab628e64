// Every head as a thumbnail, and one of them as a labelled matrix.

VIEWS.heads = () => {
  const [kind, keys] = setUpAttention();
  const thumbnails = writeOverview(find(".overview"), kind);
  const [matrix, cells] = [find(".matrix"), find(".cells")];
  const rowLabels = writeLabels(find(".rows"), kind.queries);
  const columnLabels = writeLabels(find(".columns"), kind.keys);
  fitType(matrix, 1, 0.6, () => !overflows(matrix.parentNode)); // a larger one scrolls
  const { clientWidth, clientHeight } = thumbnails[0].canvas;
  const shrinks = kind.keys.length > clientWidth || kind.queries.length > clientHeight;
  find(".overview").style.imageRendering = shrinks ? "auto" : "pixelated"; // which would drop cells
  pointable(cells, ({ clientX, clientY }) => {
    const box = cells.getBoundingClientRect();
    const index = (share, labels) => clamp(Math.floor(share * labels.length), 0, labels.length - 1);
    const query = index((clientY - box.y) / box.height, kind.queries);
    return selectCell(kind, query, index((clientX - box.x) / box.width, kind.keys));
  });

  function draw(now) {
    const rows = pattern(now);
    paint(cells.firstChild, rows);
    for (const { canvas, layer, head } of thumbnails) {
      const isShown = [MEAN, layer].includes(now.layer) && [MEAN, head].includes(now.head);
      canvas.classList.toggle("marked", isShown);
    }
    // Of a whole row or column, the strongest cell is marked.
    const selected = selection(now);
    const query = selected.query ?? indexOfLargest(column(rows, selected.key));
    const key = selected.key ?? indexOfLargest(rows[query]);
    markCurrent(rowLabels, query, "marked");
    markCurrent(columnLabels, key, "marked");
    frameCells(find(".line-marker"), kind, now.focus === "key" ? { key } : { query });
    frameCells(find(".cell-marker"), kind, { query, key });
    say(...describeSelection(kind, rows, selected));
  }
  return { draw, keys: { ...keys, ...across("head") } };
};

function writeOverview(parent, { layers, heads }) {
  parent.style.gridTemplate = `auto repeat(${layers}, minmax(1rem, 1fr)) / auto repeat(${heads}, minmax(0, 1fr))`;
  parent.append(element("span", "", "head"), ...range(heads).map((head) => element("span", "", head)));
  return range(layers).flatMap((layer) => {
    parent.append(element("span", "", `layer ${layer}`));
    return range(heads).map((head) => {
      const canvas = parent.appendChild(pointable(element("canvas"), () => ({ layer, head })));
      paint(canvas, pattern({ kind: picked.kind, layer, head }));
      return { canvas, layer, head };
    });
  });
}

function writeLabels(parent, labels) {
  return labels.map((label) => parent.appendChild(element("div", "", element("span", "", label))));
}

/** Put a marker on a query's row, on a key's column, or on the cell where they meet. */
function frameCells(marker, { queries, keys }, { query, key }) {
  const margins = (index, { length }) =>
    index === undefined ? "0" : `${(100 * index) / length}% ${100 - (100 * (index + 1)) / length}%`;
  marker.style.insetBlock = margins(query, queries);
  marker.style.insetInline = margins(key, keys);
}

/** A pixel for each weight. The colour follows the square root, so that small weights show. */
function paint(canvas, rows) {
  const image = new ImageData(rows[0].length, rows.length);
  let at = 0;
  for (const row of rows) {
    for (const weight of row) {
      for (const full of BLUE) image.data[at++] = 255 + (full - 255) * Math.sqrt(weight);
      image.data[at++] = 255;
    }
  }
  Object.assign(canvas, { width: image.width, height: image.height });
  canvas.getContext("2d").putImageData(image, 0, 0);
}
