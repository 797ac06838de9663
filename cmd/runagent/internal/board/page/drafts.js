// Keeps what a person has typed or seen in the browser, apart for each campaign, and shared among its tabs.

const storage = (() => {
  try {
    return localStorage;
  } catch {
    return {}; // The browser forbids it, so things last as long as the page.
  }
})();

const storedAs = (name) => `runagent/${document.body.dataset.campaign}/${name}`;
const recall = (name) => JSON.parse(storage[storedAs(name)] ?? "null") ?? undefined;

// remember forgets what is undefined.
function remember(name, value) {
  if (value === undefined) delete storage[storedAs(name)];
  else storage[storedAs(name)] = JSON.stringify(value);
}

// keepInTab adds to history.state, which outlasts a reload and belongs to one tab and one address.
const keepInTab = (values) => history.replaceState({ ...history.state, ...values }, "");

// restoreDrafts fills each field that has a data-draft with what was typed into it, and shows that.
function restoreDrafts() {
  for (const field of all("[data-draft]")) {
    const text = recall("draft/" + field.dataset.draft) ?? "";
    if (field.value === text) continue;
    field.value = text;
    if (text) field.closest("details")?.toggleAttribute("open", true);
  }
}

addEventListener("input", ({ target }) => target.dataset.draft && remember("draft/" + target.dataset.draft, target.value || undefined));
