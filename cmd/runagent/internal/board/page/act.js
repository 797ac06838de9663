// Sends a person's decisions to a board that has actions, and shows what came of them.

// takeSecret moves the secret out of the address. It goes in a header, and is never a cookie, which every port of this host would get.
function takeSecret() {
  if (!location.hash.startsWith("#secret=")) return;
  remember("secret", location.hash.slice("#secret=".length));
  history.replaceState(null, "", location.pathname);
}

// said is the outcome of the last action in the panel, with the contract and the section that it belongs in.
let said;

function placeOutcome() {
  const section = said?.contract === selected() && document.querySelector(`#detail > [data-key="${said.section}"]`);
  if (!section) return;
  if (said.element.parentNode !== section) section.append(said.element);
  if (document.activeElement === document.body) said.element.focus({ preventScroll: true }); // Its button is gone.
}

function outcomeInSight() {
  const box = said?.element.isConnected && said.element.getBoundingClientRect();
  return box && box.top >= 0 && box.bottom <= innerHeight + 1 ? said.element : undefined;
}

function dropOutcome() {
  said = undefined;
  all(".outcome").forEach((earlier) => earlier.remove());
}

// showOutcome puts content in a contract's section with a key or, with no contract, beneath the form for a request.
function showOutcome(contract, key, content) {
  dropOutcome();
  const element = own(make("div", { className: "outcome", role: "status", tabIndex: -1 }, content));
  if (contract) said = { contract, section: key, element };
  else $("request").append(element);
  placeOutcome();
  element.scrollIntoView({ block: "nearest" });
}

// requestOf reads a form. A verdict takes the comments on lines with it.
function requestOf(form, op) {
  const fields = Object.fromEntries(new FormData(form));
  const request = { ...fields, op, shown: view.shown, budget_usd: Number(fields.budget_usd?.replace(/[$\s]/g, "")) || 0 };
  if (op !== "approve" && op !== "reject") return request;
  const { comments, adrift } = findingsFor(request.contract, view.shown.revision);
  return { ...request, comments, text: [fields.text, ...adrift].filter(Boolean).join("\n\n") };
}

// forgetSent clears what was sent, and keeps what has been typed since.
function forgetSent(request, drafts, comments) {
  for (const [name, text] of drafts) {
    if (recall(name) === text) remember(name, undefined);
  }
  const wasSent = (comment) => comments.some((sent) => sent.id === comment.id && sent.text === comment.text);
  if (request.comments) keepComments(request.contract, commentsOn(request.contract).filter((comment) => !wasSent(comment)));
}

// underWay has the requests that await their answer.
const underWay = new Set();

async function act(form, op) {
  const request = requestOf(form, op);
  const { key } = form.closest("section").dataset;
  const answerWith = (className, text) => showOutcome(request.contract, key, make("p", { className }, text));
  if (op === "promote" && (recall(`draft/${request.contract}/verdict`) || commentsOn(request.contract).some((comment) => comment.text))) {
    answerWith("refused", "You have written a reason or comments, and not sent them. Approve or reject with them, or remove them.");
    return;
  }
  const name = `unanswered/${request.contract}/${op}`;
  if (underWay.has(name)) return;
  underWay.add(name);
  // A request that got no answer keeps its id, by which the board knows it again.
  remember(name, (request.id = recall(name) ?? newID()));
  const drafts = all("[data-draft]", form).map((field) => ["draft/" + field.dataset.draft, field.value]);
  const comments = commentsOn(request.contract);
  answerWith("muted", "Working…");
  try {
    const answer = await fetch("act", { method: "POST", headers: { Authorization: "Bearer " + recall("secret") }, body: JSON.stringify(request) });
    const outcome = answer.headers.get("Content-Type") === "application/json" ? await answer.json() : { text: await answer.text() };
    remember(name, undefined);
    if (outcome.ok) forgetSent(request, drafts, comments);
    const made = outcome.ok && outcome.contract;
    if (made) location.hash = "#/" + made;
    showOutcome(made || request.contract, made ? "decide" : key, outcome.text ?? parse(outcome.html));
  } catch {
    answerWith("refused", "The board did not answer, so this may or may not be done. What you typed is kept, and pressing again does nothing twice.");
  }
  underWay.delete(name);
  restoreDrafts();
  placeComments();
  view.again = true;
  view.refresh();
}

addEventListener("submit", (event) => {
  event.preventDefault();
  act(event.target, event.submitter.value);
});

// The second click of a double one would find the form already cleared.
addEventListener("click", (event) => event.detail > 1 && event.target.matches("form button") && event.preventDefault());
