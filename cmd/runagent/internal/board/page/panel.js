// Shows one contract: the one in the address, after "#/".

const live = "live" in document.body.dataset;

function selected() {
  try {
    return location.hash.startsWith("#/") ? decodeURIComponent(location.hash.slice(2)) : "";
  } catch {
    return "";
  }
}

// view is the reader's own side of the open panel:
//   shown    what they have had before them, and what a decision of theirs names
//   hasWork  whether that includes a changed file; until then, shown follows the revision
//   since    the revision that the changes are shown from: "" for none, undefined for the board's choice
//   asked    the further lines that they have asked for
//   again    whether the files are to be read anew
let view = { asked: [], end: new AbortController(), refresh() {} };
let opener;

// showing is what the panel has now.
function showing() {
  const { revision = "", terms = "", objections = 0 } = document.querySelector("#detail > header")?.dataset ?? {};
  return { revision, terms, objections: Number(objections) };
}

function say(text) {
  delete $("detail").dataset.digest;
  $("detail").replaceChildren(make("p", { className: "empty" }, text));
}

function show() {
  const id = selected();
  view.end.abort();
  view = { id, asked: [], since: recall("seen/" + id)?.since, end: new AbortController(), refresh() {} };
  if ($("panel").hidden) opener = document.activeElement;
  $("panel").hidden = !id;
  decorate();
  (id ? $("panel") : opener)?.focus({ preventScroll: true });
  say(live ? "Reading " + id + "…" : "There is no such contract.");
  if ($("detail/" + id)) $("detail").replaceChildren($("detail/" + id).content.cloneNode(true));
  paintDiffs();
  if (id && live) view.refresh = poll(() => look(view), view.end.signal);
}

async function look(of) {
  if (document.hidden && $("detail").dataset.digest) return;
  const query = [["id", of.id], ...of.asked];
  if (of.since !== undefined) query.push(["since", of.since]);
  if (of.again) query.push(["again", ""]);
  of.again = false;
  try {
    const parts = await ask("contract", query, [$("detail")], of.end.signal);
    const first = !$("detail").dataset.digest;
    const outcome = parts.length ? outcomeInSight() : undefined;
    parts.forEach(apply);
    if (parts.length) dress();
    outcome?.scrollIntoView({ block: "nearest" }); // What was done may have changed all that is above it.
    if (first) $("panel").scrollTop = history.state?.scrolled ?? 0;
  } catch (error) {
    if (!of.end.signal.aborted && !$("detail").dataset.digest) say(error instanceof TypeError ? "The board does not answer." : error.message);
  }
}

// dress adds the reader's own things to what the board has sent.
function dress() {
  noteChanges();
  paintDiffs();
  restoreDrafts();
  placeComments();
  placeOutcome();
}

function showChangesSince(revision) {
  if (view.since === revision) return;
  view.since = revision;
  view.refresh();
}

// noteChanges keeps a live update from passing for something that the reader has seen.
function noteChanges() {
  const now = showing();
  if (!now.terms) return;
  view.shown ??= now;
  if (!view.hasWork) {
    view.shown.revision = now.revision;
    view.hasWork = Boolean(now.revision && document.querySelector('[data-key="diff"] .file'));
    const seen = recall("seen/" + view.id);
    if (view.hasWork && seen && seen.revision !== now.revision) showChangesSince(seen.revision);
    if (view.hasWork) remember("seen/" + view.id, { revision: now.revision, since: view.since });
  }
  const filesChanged = now.revision && now.revision !== view.shown.revision;
  if (filesChanged) showChangesSince(view.shown.revision);
  const news = [
    filesChanged && "the diff has changed",
    now.terms !== view.shown.terms && "the contract was amended",
    now.objections !== view.shown.objections && "someone has objected",
  ].filter(Boolean);
  for (const notice of all("#detail .news")) {
    notice.toggleAttribute("data-due", news.length > 0);
    notice.firstElementChild.dataset.news = news.join(", and ");
  }
}

// takeAsRead makes what the panel has now the thing that a decision names. Only a notice tells of more than the files.
function takeAsRead(button) {
  view.shown = button.closest(".news") ? showing() : { ...view.shown, revision: showing().revision };
  remember("seen/" + view.id, { revision: view.shown.revision, since: "" });
  showChangesSince("");
  noteChanges();
  dropOutcome();
  $("panel").focus({ preventScroll: true });
}

function dismiss() {
  if (!selected()) return;
  history.pushState(null, "", location.pathname);
  show();
}

addEventListener("click", ({ target }) => {
  if (target.matches("[data-take-as-read]")) takeAsRead(target);
  if (target.matches("[data-go-to]")) document.querySelector(`#detail > [data-key="${target.dataset.goTo}"]`)?.scrollIntoView();
  if (!target.matches("[data-ask], [data-again]")) return;
  view.asked.push(...new URLSearchParams(target.dataset.ask));
  view.again ||= target.matches("[data-again]");
  target.closest(".file")?.querySelector(".patch")?.focus({ preventScroll: true }); // The button is about to go.
  view.refresh();
});

// A phone reloads a tab that was left, so the reader's place is kept. Browsers limit how often the history may change.
let keepPlace;
$("panel").addEventListener("scroll", () => {
  clearTimeout(keepPlace);
  keepPlace = setTimeout(() => $("detail").dataset.digest && keepInTab({ scrolled: $("panel").scrollTop }), 300);
});

// A log follows its end until the reader scrolls away, or unfolds something in it.
addEventListener("toggle", ({ target }) => target.matches(".log [open]") && (target.closest(".log").scrollTop ||= -2), true);

addEventListener("keydown", ({ key, target }) => {
  if (key !== "Escape") return;
  if (target.matches("#panel :is(textarea, input)")) (target.closest(".patch") ?? $("panel")).focus({ preventScroll: true });
  else dismiss();
});
