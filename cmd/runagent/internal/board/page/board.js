"use strict";
const $ = (id) => document.getElementById(id);
const live = "live" in document.body.dataset;
const title = document.title;
const pause = (ms) => new Promise((done) => setTimeout(done, ms));

// morph makes old like fresh but keeps every node that it can, and with them the reader's
// scroll, selection, focus and open folds.
function morph(old, fresh) {
  const lines = old.hasAttribute("data-lines");
  const key = (n) => n.nodeName + " " + (lines ? n.textContent : n.dataset?.key ?? "");
  const spare = new Map();
  for (const n of old.childNodes) spare.get(key(n))?.push(n) ?? spare.set(key(n), [n]);
  const pairs = [...fresh.childNodes].map((n) => [spare.get(key(n))?.shift(), n]);
  for (const unused of spare.values()) unused.forEach((n) => n.remove());
  const held = [getSelection().anchorNode, document.activeElement];
  let at = old.firstChild;
  for (const [have, want] of pairs) {
    // Moving a node would drop the selection in it, so the others move around that one.
    if (have && held.some((n) => have.contains(n))) at = have;
    if (have && have === at) at = at.nextSibling;
    else old.insertBefore(have ?? want, at);
    if (have && !have.isEqualNode(want)) update(have, want);
  }
}

function update(have, want) {
  if (have.nodeType !== Node.ELEMENT_NODE) {
    have.data = want.data;
    return;
  }
  for (const name of new Set([...have.getAttributeNames(), ...want.getAttributeNames()])) {
    if (name === "open") continue;
    if (!want.hasAttribute(name)) have.removeAttribute(name);
    else if (have.getAttribute(name) !== want.getAttribute(name)) have.setAttribute(name, want.getAttribute(name));
  }
  morph(have, want);
}

function apply(part) {
  const fresh = document.createElement("template");
  fresh.innerHTML = part.html;
  morph($(part.name), fresh.content);
  $(part.name).dataset.digest = part.digest;
}

// ask returns the parts that differ from those that the elements show.
async function ask(page, query, elements, signal) {
  const have = elements.map((e) => ["have", e.dataset.digest ?? ""]);
  const answer = await fetch(page + "?" + new URLSearchParams([...query, ...have]), { signal });
  if (!answer.ok) throw new Error(await answer.text());
  return answer.json();
}

// The contract in the panel is the one in the address, after "#/".
function selected() {
  try {
    return location.hash.startsWith("#/") ? decodeURIComponent(location.hash.slice(2)) : "";
  } catch {
    return "";
  }
}

function say(text) {
  delete $("detail").dataset.digest;
  $("detail").replaceChildren(Object.assign(document.createElement("p"), { className: "empty", textContent: text }));
}

let showing, opener;
async function show() {
  showing?.abort();
  const { signal } = (showing = new AbortController());
  const id = selected();
  if ($("panel").hidden) opener = document.activeElement;
  $("panel").hidden = !id;
  decorate();
  (id ? $("panel") : opener)?.focus({ preventScroll: true });
  if (!id) return;
  say(live ? "Reading " + id + "…" : "There is no such contract.");
  if ($("detail/" + id)) $("detail").replaceChildren($("detail/" + id).content.cloneNode(true));
  for (let first = true; live && !signal.aborted; first = false) {
    try {
      if (first || !document.hidden) (await ask("contract", [["id", id]], [$("detail")], signal)).forEach(apply);
    } catch (error) {
      if (!signal.aborted && !$("detail").dataset.digest) say(error instanceof TypeError ? "The board does not answer." : error.message);
    }
    await pause(1000);
  }
}

// decorate adds what is the reader's own: the filter, and the contract that is picked out.
function decorate() {
  const id = selected();
  const words = $("filter").value.toLowerCase().split(/\s+/);
  for (const row of document.querySelectorAll("a.row")) {
    const text = (row.textContent + " " + row.children[1].title).toLowerCase();
    row.hidden = !words.every((word) => text.includes(word));
  }
  for (const e of document.querySelectorAll("main .picked")) e.classList.remove("picked");
  const name = CSS.escape(id);
  for (const e of document.querySelectorAll(`main a[href="#/${name}"], [data-from="${name}"], [data-to="${name}"]`)) e.classList.add("picked");
  const needs = document.querySelector("#needs .count");
  document.title = (needs ? `(${needs.textContent}) ` : "") + title;
}

async function follow() {
  for (let heard = new Date(); ; ) {
    await pause(document.hidden ? 5000 : 1000);
    let gone = false;
    try {
      const parts = await ask("sections", [], [...document.querySelectorAll("main > section")], AbortSignal.timeout(15000));
      parts.forEach(apply);
      if (parts.length) decorate();
      heard = new Date();
    } catch {
      gone = true;
    }
    if (gone === $("gone").hidden) {
      $("gone").hidden = !gone;
      $("gone").textContent = `The board does not answer. This is the campaign as of ${heard.toLocaleTimeString()}. Start runagent board again to go on.`;
      $("link").textContent = gone ? "Offline" : "Live";
      document.body.classList.toggle("offline", gone);
    }
  }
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
  await pause(1500);
  button.textContent = "Copy";
}

function dismiss() {
  if (!selected()) return;
  history.pushState(null, "", location.pathname);
  show();
}

addEventListener("hashchange", show);
addEventListener("input", decorate);
addEventListener("keydown", (event) => event.key === "Escape" && dismiss());
addEventListener("click", (event) => event.target.matches("[data-copy]") && copy(event.target));
$("close").addEventListener("click", dismiss);
show();
if (live) follow();
