"use strict";
// Brings the page up to date with what the board sends.

const $ = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const make = (name, properties, ...children) => {
  const element = Object.assign(document.createElement(name), properties);
  element.append(...children);
  return element;
};

// An element that the page adds by itself is left alone by morph.
const own = (element) => (element.toggleAttribute("data-own", true), element);
const isOwn = (node) => node.dataset?.own !== undefined;

function parse(html) {
  return make("template", { innerHTML: html }).content;
}

// morph makes old like fresh but keeps every node that it can, and with them the reader's
// scroll, selection, focus and open folds.
function morph(old, fresh) {
  const pairs = pairUp([...old.childNodes].filter((node) => !isOwn(node)), [...fresh.childNodes]);
  const held = [getSelection().anchorNode, document.activeElement];
  let at = old.firstChild;
  for (const [have, want] of pairs) {
    while (at && isOwn(at)) at = at.nextSibling;
    // Moving a node would drop the selection in it, so the others move around that one.
    if (have && held.some((node) => have.contains(node))) at = have;
    if (have && have === at) at = at.nextSibling;
    else old.insertBefore(have ?? want, at);
    if (have && want && !have.isEqualNode(want)) update(have, want);
  }
}

// pairUp finds the old node for each wanted one, and removes those that are left. A wanted node
// with data-same stands for that many old ones, from the one with its key, which stay as they are.
function pairUp(olds, wanted) {
  const places = new Map(olds.map((node, i) => [node.dataset?.key, i]));
  const runs = new Map();
  for (const stub of wanted.filter((node) => node.dataset?.same && places.has(node.dataset.key))) {
    const from = places.get(stub.dataset.key);
    runs.set(stub, olds.slice(from, from + Number(stub.dataset.same)));
  }
  const same = new Set([...runs.values()].flat());
  const identity = (node) => node.nodeName + " " + (node.dataset?.key ?? "");
  const spare = Map.groupBy(olds.filter((node) => !same.has(node)), identity);
  const pairs = wanted.flatMap((want) => runs.get(want)?.map((have) => [have]) ?? [[spare.get(identity(want))?.shift(), want]]);
  for (const unused of spare.values()) unused.forEach((node) => node.remove());
  return pairs;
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
  const element = $(part.name);
  morph(element, parse(part.html));
  // If the page lacks a piece that was left out, the next answer brings the whole part.
  element.dataset.digest = element.querySelector("[data-same]") ? "lost" : part.digest;
}

class OtherCampaign extends Error {}

// ask returns what differs from the parts that the elements show.
async function ask(page, query, elements, signal) {
  const have = elements.map((element) => ["have", element.dataset.digest ?? ""]);
  const answer = await fetch(page + "?" + new URLSearchParams([...query, ...have, ["delta", ""]]), { signal });
  const [campaign, name] = answer.headers.get("Runagent-Campaign")?.split(" ") ?? [];
  if (campaign && campaign !== document.body.dataset.campaign) throw new OtherCampaign(decodeURIComponent(name));
  if (!answer.ok) throw new Error(await answer.text());
  return answer.json();
}

// poll calls look again and again until signal ends it, and returns a function that skips the wait.
function poll(look, signal) {
  let wake, due;
  (async () => {
    while (!signal?.aborted) {
      due = false;
      await look();
      if (!due) await new Promise((done) => setTimeout((wake = done), document.hidden ? 5000 : 1000));
    }
  })();
  return () => {
    due = true;
    wake?.();
  };
}
