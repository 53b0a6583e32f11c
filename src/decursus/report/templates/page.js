const download = (address, name) =>
  Object.assign(document.createElement("a"), { href: address, download: name }).click();

const NARROW = 560, NARROW_LINE = 22, NARROWEST_PLOT = 150;

const viewsOf = (spec) => (spec.concat ?? spec.hconcat ?? spec.vconcat)?.flatMap(viewsOf) ?? [spec];

// The same rule as `labelExpr` in the charts' theme.
const wrapped = (text, length) =>
  String(text).match(new RegExp(`.{1,${length}}(?: |$)|.{${length}}`, "g")) ?? [""];

// Panels and legends stack, and long text wraps.
function layOutNarrow(spec) {
  spec.params.find((param) => param.name === "lineLength").value = NARROW_LINE;
  spec.config.legend.layout = { bottom: { direction: "vertical" } };
  spec.config.legend.direction = "vertical";
  spec.config.axisXQuantitative = { tickCount: 3 };
  if (spec.concat) spec.columns = 1;
  if (spec.hconcat) spec.spacing = 16;
  for (const view of viewsOf(spec)) {
    if (view.height?.step) {
      // As in `by_name`, each pair of neighbours must fit.
      const names = new Set(view.data.values.map((row) => row.name));
      const lines = [...[...names].map((name) => wrapped(name, NARROW_LINE).length), 1];
      const most = Math.max(...lines.map((count, at) => count + (lines[at - 1] ?? 1)));
      view.height.step = Math.max(22, (spec.config.axisYBand.labelLineHeight * most) / 2 + 4);
    }
    if (view.title?.text) view.title.text = wrapped([view.title.text].flat().join(" "), 40);
    for (const { encoding = {} } of view.layer ?? [view]) {
      if (encoding.x?.title) encoding.x.title = wrapped(encoding.x.title, spec.hconcat ? 14 : view.height?.step ? 28 : 45);
      for (const channel of Object.values(encoding)) delete channel.legend?.columns;
    }
  }
}

// `ast` interprets chart expressions, since the page's policy forbids compiling them.
const embed = (place, spec) =>
  vegaEmbed(place, spec, { mode: "vega-lite", renderer: "svg", actions: false, ast: true, defaultStyle: false });

const specOf = (figure) => JSON.parse(figure.querySelector("script").textContent);

// Shrinking a drawing would shrink its text, so one that is too wide is drawn again with narrower plots.
async function draw(figure, room) {
  const place = figure.querySelector(".drawing"), spec = specOf(figure), fixed = spec.usermeta?.fixedWidth;
  delete spec.title; // the caption has it
  if (!fixed && document.querySelector("main").clientWidth < NARROW) layOutNarrow(spec);
  await embed(place, spec);
  for (let tries = fixed ? 0 : 3; tries; tries--) { // labels move as a plot narrows, and may stick out again
    const excess = place.querySelector("svg").getAttribute("width") - room;
    if (excess <= 0) break;
    const abreast = spec.hconcat?.length ?? Math.min(spec.columns ?? 1, spec.concat?.length ?? 1);
    for (const view of viewsOf(spec)) view.width = Math.max(view.width - (excess + 4) / abreast, NARROWEST_PLOT / abreast);
    await embed(place, spec);
  }
  figure.dataset.drawn = "";
}

// A saved chart has its title and its full width, whatever the screen.
async function save(figure, kind) {
  const { view } = await embed(document.createElement("div"), specOf(figure));
  download(await view.toImageURL(kind, kind === "png" ? 3 : 1), `${figure.dataset.chart}.${kind}`);
}

for (const figure of document.querySelectorAll("figure[data-chart]")) {
  let room, drawn = Promise.resolve();
  new ResizeObserver(() => {
    const now = figure.clientWidth || document.querySelector("header").clientWidth; // it may be folded away
    if (now !== room) drawn = drawn.then(() => now === room && draw(figure, now));
    room = now;
  }).observe(figure.closest("details") ?? figure.querySelector("figcaption"));
  for (const button of figure.querySelectorAll("button")) button.onclick = () => save(figure, button.dataset.save);
}

// Paper cannot be unfolded.
let folded = [];
addEventListener("beforeprint", () => {
  folded = [...document.querySelectorAll("details:not([open])")];
  folded.forEach((details) => (details.open = true));
});
addEventListener("afterprint", () => folded.forEach((details) => (details.open = false)));

// In a notebook's frame, a plain link to a section would load the notebook's own address.
for (const link of document.querySelectorAll('a[href^="#"]')) {
  const section = document.getElementById(link.getAttribute("href").slice(1));
  section.tabIndex = -1;
  if (location.href !== "about:srcdoc") continue;
  link.onclick = (event) => {
    event.preventDefault();
    section.scrollIntoView();
    section.focus();
  };
}
