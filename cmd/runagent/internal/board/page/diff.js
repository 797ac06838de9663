// Colours a diff, sets it side by side, and moves about in it.

function textNodes(root) {
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  const nodes = [];
  while (walker.nextNode()) nodes.push(walker.currentNode);
  return nodes;
}

// colour takes lines that follow one another in a file. It only wraps their text, so the changed words stay marked.
function colour(lines, language) {
  const codes = lines.map((line) => line.querySelector("code"));
  const coloured = parse(hljs.highlight(codes.map((code) => code.textContent).join("\n"), { language, ignoreIllegals: true }).value);
  const classes = textNodes(coloured).flatMap((node) => Array(node.length).fill(node.parentElement?.className));
  let at = 0;
  for (const code of codes) {
    const done = code.querySelector("span"); // An unchanged line belongs to both versions.
    for (const node of textNodes(code)) {
      const pieces = [];
      for (let from = 0, to = 1; from < node.length; to++) {
        if (to < node.length && classes[at + to] === classes[at + from]) continue;
        const [className, text] = [classes[at + from], node.data.slice(from, to)];
        pieces.push(className ? make("span", { className }, text) : text);
        from = to;
      }
      at += node.length;
      if (!done) node.replaceWith(...pieces);
    }
    at++;
  }
}

// stretches are a patch's lines, split where some are left out.
function stretches(patch) {
  const found = [[]];
  for (const element of all(".line, .gap", patch)) {
    if (element.matches(".gap")) found.push([]);
    else found.at(-1).push(element);
  }
  return found;
}

// paintDiffs works on the files that are unfolded. An update takes the mark off one that it changes.
function paintDiffs() {
  const sideBySide = recall("side-by-side") ?? false;
  document.body.classList.toggle("side-by-side", sideBySide);
  for (const button of all("[data-side-by-side]")) button.ariaPressed = sideBySide;
  for (const patch of all(`#detail [open] > .patch:not([data-painted="${sideBySide}"])`)) {
    all(".twin", patch).forEach((twin) => twin.remove());
    const language = patch.dataset.name.split(/[./]/).at(-1).toLowerCase();
    for (const lines of hljs.getLanguage(language) ? stretches(patch) : []) {
      for (const other of [".removed", ".added"]) colour(lines.filter((line) => !line.matches(other)), language);
    }
    for (const code of sideBySide ? all(".same > code", patch) : []) {
      code.after(own(Object.assign(code.cloneNode(true), { className: "twin", ariaHidden: true })));
    }
    patch.dataset.painted = sideBySide;
  }
}

function makeCurrent(line) {
  all(".current").forEach((other) => other.classList.remove("current"));
  line.classList.add("current");
  line.scrollIntoView({ block: "nearest" });
}

// jump goes to a file, and perhaps a line, of the diff that the button is in, or else of the whole one.
function jump(button) {
  const diff = button.closest(".diff") ?? document.querySelector('[data-key="diff"] .diff');
  const file = all(".file", diff).find((file) => file.dataset.file === button.dataset.jump);
  if (!file) return;
  file.open = true;
  file.scrollIntoView();
  const line = file.querySelector(`.line[data-new="${Number(button.dataset.line)}"]`);
  if (line) makeCurrent(line);
  (line?.closest(".patch") ?? file.firstElementChild).focus({ preventScroll: true });
}

addEventListener("toggle", paintDiffs, true);

addEventListener("click", ({ target }) => {
  if (target.closest("[data-jump]")) jump(target.closest("[data-jump]"));
  if (target.matches("[data-side-by-side]")) {
    remember("side-by-side", !recall("side-by-side"));
    paintDiffs();
  }
});

addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1 }[event.key];
  if (!step || !event.target.matches(".patch")) return;
  const lines = all(".line", event.target);
  const next = lines[lines.findIndex((line) => line.matches(".current")) + step];
  if (!next) return;
  event.preventDefault();
  makeCurrent(next);
});
