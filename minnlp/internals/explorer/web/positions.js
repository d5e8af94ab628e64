// The learned position bias of each head, against the distance from the query to the key.

if (DATA.positions) {
  defineField("curve", range(DATA.positions.encoder.biases.length));
  defineField("offset", DATA.positions.encoder.offsets, -1);
}

const MARGIN = { top: 2, bottom: 3.2, left: 3, right: 1 }; // in rem, as are all of a chart's coordinates
const squeeze = (offset) => Math.asinh(offset / 2); // linear nearby and logarithmic far away, like the buckets

VIEWS.positions = (stage) => {
  find(".controls").append(picker("head", "curve"));
  const charts = Object.entries(DATA.positions).map(([stack, curves]) =>
    biasChart(stage.querySelector(`.chart.${stack}`), stack, curves),
  );

  function draw({ curve, offset }) {
    const values = charts.map((mark) => mark(curve, offset)).filter(Boolean);
    const count = counted(Math.abs(offset), "token");
    const place = offset === 0 ? "the token itself" : `${count} ${offset < 0 ? "back" : "ahead"}`;
    say(
      "For ",
      bold(place),
      `, head ${curve} adds `,
      ...values.flatMap((value, i) => [i ? " and " : "", ...value]),
    );
  }
  return { draw, keys: { ...across("offset"), ...down("curve") } };
};

/** Draw one stack. Returns a function that marks a head and an offset, and describes that point. */
function biasChart(chart, stack, { offsets, buckets, biases, limits: [low, high] }) {
  const rem = parseFloat(getComputedStyle(document.documentElement).fontSize);
  const [width, height] = [chart.clientWidth / rem, chart.clientHeight / rem];
  const plot = { ...MARGIN, right: width - MARGIN.right, bottom: height - MARGIN.bottom };
  const scale = (low, high, from, to) => (value) => from + ((value - low) / (high - low)) * (to - from);
  const along = scale(squeeze(offsets[0] - 0.5), squeeze(offsets.at(-1) + 0.5), plot.left, plot.right);
  const x = (offset) => along(squeeze(offset));
  const y = (value) => scale(low, high, plot.bottom, plot.top)(clamp(value, low, high));
  const stair = (value, index) => {
    const [left, right] = [-0.5, 0.5].map((half) => `${x(offsets[index] + half)} ${y(value)}`);
    const isOnChart = low <= value && value <= high;
    return `${index > 0 ? "L" : "M"} ${left} ${isOnChart ? "L" : "M"} ${right}`;
  };
  const stairs = (values) => values.map(stair).join(" ");

  const [chosen, dot] = [shape("path", { class: "chosen" }), shape("circle", { class: "current", r: 0.38 })];
  chart.setAttribute("viewBox", `0 0 ${width} ${height}`);
  chart.append(
    shape("text", { class: "title", x: (plot.left + plot.right) / 2, y: 1.2 }, stack),
    ...chartAxes(offsets, roundValues(low, high), x, y, plot),
    ...biases.map((values) => shape("path", { d: stairs(values) })),
    chosen,
    dot,
  );
  pointable(chart, ({ clientX }) => {
    const at = (clientX - chart.getBoundingClientRect().x) / rem;
    return { offset: offsets.find((offset) => x(offset + 0.5) >= at) ?? offsets.at(-1) };
  });

  return (head, offset) => {
    chosen.setAttribute("d", stairs(biases[head]));
    const index = offsets.indexOf(offset);
    dot.style.display = index < 0 ? "none" : ""; // the decoder cannot look ahead
    if (index < 0) return null;
    dot.setAttribute("transform", `translate(${x(offset)} ${y(biases[head][index])})`);
    return [bold(signed(biases[head][index], 1)), ` in the ${stack} (bucket ${buckets[index]})`];
  };
}

function chartAxes(offsets, values, x, y, { top, bottom, left, right }) {
  const marked = [-128, -32, -8, -2, 0, 2, 8, 32, 128].filter((offset) => offsets.includes(offset));
  const caption = offsets.at(-1) > 0 ? "← tokens back | tokens ahead →" : "← tokens back";
  return [
    ...values.flatMap((value) => [
      shape("path", { class: "grid", d: `M ${left} ${y(value)} H ${right}` }),
      shape("text", { class: "value", x: left - 0.4, y: y(value) }, signed(value, value % 1 ? 2 : 0)),
    ]),
    ...marked.flatMap((offset) => [
      shape("path", { class: "grid", d: `M ${x(offset)} ${top} V ${bottom}` }),
      shape("text", { x: x(offset), y: bottom + 1.3 }, signed(offset, 0)),
    ]),
    shape("text", { x: (left + right) / 2, y: bottom + 2.7 }, caption),
  ];
}

/** A few round numbers from low to high. */
function roundValues(low, high) {
  const unit = 10 ** Math.floor(Math.log10((high - low) / 5));
  const gap = [1, 2, 5, 10].map((times) => times * unit).find((size) => (high - low) / size <= 8);
  const first = Math.ceil(low / gap);
  return range(Math.floor(high / gap) - first + 1).map((index) => (first + index) * gap);
}
