const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function filterCases(form) {
  const words = form.words.value.toLowerCase().split(/\s+/);
  const rows = all("tr[data-case]");
  for (const row of rows) {
    const matches = words.every((word) => row.dataset.case.toLowerCase().includes(word));
    row.hidden = !matches || (form.attention.checked && !("attention" in row.dataset));
  }
  const shown = rows.filter((row) => !row.hidden).length;
  for (const section of all("section.suite")) {
    section.hidden = all("tr[data-case]", section).every((row) => row.hidden);
  }
  // A figure draws every case, and would keep the chosen ones out of sight.
  for (const part of all(".of-every-case")) part.hidden = shown < rows.length;
  form.count.value = `${shown} of ${rows.length} cases`;
}

function namePoint(panel, event) {
  const box = panel.getBoundingClientRect();
  const x = (event.clientX - box.left) / box.width;
  const times = JSON.parse(panel.dataset.times);
  const places = JSON.parse(panel.dataset.places);
  const distance = (run) => (times[run] ? Math.abs(places[run] - x) : Infinity);
  const run = [...times.keys()].reduce((best, one) => (distance(one) < distance(best) ? one : best));
  const [date, commit] = all("#runs tbody tr")[run].cells;
  document.getElementById("point").textContent =
    `${panel.dataset.id}: ${times[run]} on ${date.textContent}, at commit ${commit.textContent}`;
  marker.style.left = `${100 * places[run]}%`;
  panel.append(marker);
}

const marker = document.createElement("i");
for (const panel of all(".panel")) {
  for (const name of ["pointermove", "pointerdown"]) {
    panel.addEventListener(name, (event) => namePoint(panel, event));
  }
}
for (const form of all("#filter")) {
  form.hidden = false;
  form.addEventListener("input", () => filterCases(form));
  form.addEventListener("submit", (event) => event.preventDefault());
  filterCases(form);
}
