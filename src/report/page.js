// Filtering, sorting and zoom. It holds no data of the run, and writes only text.
(() => {
  const byId = id => document.getElementById(id);
  const body = document.querySelector("tbody");
  if (!body) return;
  const rows = [...body.rows].map(node => ({node, cells: [...node.cells].map(c => c.textContent)}));
  const [filter, verdict, all, zoom] = ["filter", "verdict", "all", "zoom"].map(byId);
  let order = rows;
  let most = 500;  // rows at a time: laying out thousands takes seconds

  function show() {
    const words = filter.value.toLowerCase().split(/\s+/);
    const kept = order.filter(({cells}) => {
      const text = (cells[0] + " " + cells[8]).toLowerCase();
      return words.every(word => text.includes(word)) && [cells[1], ""].includes(verdict.value);
    });
    const shown = kept.slice(0, most);
    body.textContent = "";
    for (const row of shown) body.append(row.node);
    byId("shown").value = shown.length < rows.length ? `${shown.length} of ${rows.length}` : "";
    all.hidden = shown.length === kept.length;
  }
  for (const name of new Set(rows.map(row => row.cells[1]))) verdict.add(new Option(name));
  filter.oninput = verdict.onchange = show;
  all.onclick = () => {
    most = Infinity;
    show();
  };
  filter.parentNode.hidden = false;
  show();

  const heads = [...document.querySelectorAll("th")];
  const collator = new Intl.Collator(undefined, {numeric: true});
  heads.forEach((head, column) => {
    const button = document.createElement("button");
    button.textContent = head.textContent.trim();
    head.replaceChildren(button);
    const isNumber = head.className === "n";
    const compare = isNumber ? (a, b) => a - b : collator.compare;
    head.onclick = () => {
      const before = head.getAttribute("aria-sort");
      const down = before ? before === "ascending" : isNumber;
      for (const other of heads) other.removeAttribute("aria-sort");
      head.setAttribute("aria-sort", down ? "descending" : "ascending");
      order = [...rows].sort((a, b) => (down ? -1 : 1) * compare(a.cells[column], b.cells[column]));
      show();
    };
  });

  document.addEventListener("click", event => {
    const link = event.target.closest("a");
    if (!link) return;
    const id = link.hash.slice(1);
    if (!byId(id)) {
      filter.value = rows.find(row => row.node.id === id).cells[0];
      verdict.value = "";
      show();
    }
    if (id[0] === "f") byId(id).open = true;
  });

  if (!zoom) return;
  const panes = [...document.querySelectorAll(".scroll")];
  zoom.parentNode.hidden = panes.length === 0;
  function markTime(axis, factor) {
    const wall = Number(axis.closest(".chart").dataset.seconds);
    const steps = [.001, .01, .1, .2, .5, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1800, 3600];
    const step = steps.find(s => s * 7 * factor >= wall) ?? wall;
    axis.textContent = "";
    for (let i = 0; i * step < wall * (1 - .06 / factor); ++i) {
      const mark = axis.appendChild(document.createElement("span"));
      mark.style.left = 100 * i * step / wall + "%";
      mark.textContent = step < 60 ? +(i * step).toFixed(3) + " s" : i * step / 60 + " min";
    }
  }
  zoom[document.querySelector(".dense") ? "onchange" : "oninput"] = () => {
    const factor = 2 ** zoom.value;
    const middle = (panes[0].scrollLeft + panes[0].clientWidth / 2) / panes[0].scrollWidth;
    zoom.closest("section").classList.toggle("zoomed", factor >= 8);
    for (const pane of panes) {
      pane.firstChild.style.width = 100 * factor + "%";
      markTime(pane.querySelector(".time .plot"), factor);
    }
    for (const pane of panes) pane.scrollLeft = (middle * factor - .5) * pane.clientWidth;
  };
  for (const pane of panes) {
    pane.onscroll = () => {
      for (const other of panes) if (other !== pane) other.scrollLeft = pane.scrollLeft;
    };
  }
})();
