// Follows the campaign as a whole, and starts the page.

const title = document.title;
let rows = 0;
let refresh = () => {};

// decorate adds what is the reader's own: the filter, and the contract that is picked out.
function decorate() {
  if ((history.state?.filter ?? "") !== $("filter").value) keepInTab({ filter: $("filter").value });
  const words = $("filter").value.toLowerCase().split(/\s+/).filter(Boolean);
  document.body.classList.toggle("filtered", words.length > 0);
  for (const row of all("[data-words]")) row.hidden = !words.every((word) => row.dataset.words.includes(word));
  for (const element of all("main .picked")) element.classList.remove("picked");
  const name = CSS.escape(selected());
  for (const element of all(`main a[href="#/${name}"], [data-from="${name}"], [data-to="${name}"]`)) element.classList.add("picked");
  const needs = document.querySelector("#needs .count");
  document.title = (needs ? `(${needs.textContent}) ` : "") + title;
  restoreDrafts();
}

let heard = new Date();

async function follow() {
  let trouble = "";
  try {
    const parts = await ask("sections", [["filter", $("filter").value], ["rows", rows]], all("main > section"), AbortSignal.timeout(15000));
    parts.forEach(apply);
    if (parts.length) decorate();
    heard = new Date();
  } catch (error) {
    const age = `This is the campaign as of ${heard.toLocaleTimeString()}.`;
    trouble = error instanceof OtherCampaign
      ? `The board of another campaign, ${error.message}, now answers at this address. ${age} Reload to see the other.`
      : `The board does not answer. ${age} Start runagent board again to go on.`;
  }
  if ($("gone").textContent === trouble) return;
  $("gone").textContent = trouble;
  $("gone").hidden = !trouble;
  $("link").textContent = trouble ? "Offline" : "Live";
  document.body.classList.toggle("offline", Boolean(trouble));
}

async function copy(button) {
  const code = button.previousElementSibling;
  let copied = true;
  try {
    await navigator.clipboard.writeText(code.textContent);
  } catch {
    // Plain HTTP from another machine has no clipboard object.
    getSelection().selectAllChildren(code);
    copied = document.execCommand("copy");
  }
  button.textContent = copied ? "Copied" : "Selected";
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

$("filter").value = history.state?.filter ?? "";
$("filter").addEventListener("input", () => {
  dismiss();
  decorate();
  refresh();
});

addEventListener("click", ({ target }) => {
  if (target.matches("[data-copy]")) copy(target);
  if (target.matches("[data-rows]")) {
    rows = target.dataset.rows;
    refresh();
  }
});

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input, textarea")) return;
  event.preventDefault();
  $("filter").focus();
});

addEventListener("hashchange", () => {
  takeSecret();
  show();
});

// Another tab has typed, or has sent what was typed.
addEventListener("storage", () => {
  restoreDrafts();
  placeComments();
});

// The panel starts below the top bar, which grows with a notice.
new ResizeObserver(() => document.body.style.setProperty("--top", $("top").offsetHeight + "px")).observe($("top"));

$("close").addEventListener("click", dismiss);
takeSecret();
show();
if (live) refresh = poll(follow);
