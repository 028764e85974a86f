// The browser's half of widgets/view.py. A figure is drawn once, when it comes near the screen.

const plotlyLoaded = window.Plotly ?? new Promise((done) => addEventListener("plotly-loaded", done));

function render({ model, el }) {
  const figures = new Map();
  const watcher = new IntersectionObserver(
    async (entries) => {
      await plotlyLoaded;
      for (const { target, isIntersecting } of entries) {
        if (isIntersecting && figures.has(target)) {
          watcher.unobserve(target);
          Plotly.newPlot(target, structuredClone(figures.get(target)));
        }
      }
    },
    { scrollMargin: "300px" },
  );

  function clear() {
    watcher.disconnect();
    figures.forEach((_, place) => window.Plotly?.purge(place));
    figures.clear();
    el.replaceChildren();
  }

  function show() {
    clear();
    for (const part of model.get("parts")) {
      const place = el.appendChild(document.createElement("div"));
      if (typeof part === "string") {
        place.innerHTML = part; // a block has escaped its text
      } else {
        place.style.height = `${part.layout.height}px`;
        figures.set(place, part);
        watcher.observe(place);
      }
    }
  }

  const dim = () => el.classList.toggle("sk-stale", model.get("stale"));

  el.classList.add("sk-view");
  model.on("change:stale", dim);
  model.on("change:parts", show);
  dim();
  show();
  return clear;
}

export default { render };
