// Keeps a person's comments on lines until a verdict takes them as its findings.
//
// A comment has its file's key and name, the line's kind and code, the code around it, and the number that
// the line has in the files of its revision. Once those change, it follows its code, or else is adrift.

const commentsOn = (contract) => recall("comments/" + contract) ?? [];
const keepComments = (contract, comments) => remember("comments/" + contract, comments.length ? comments : undefined);
const newID = () => crypto.getRandomValues(new Uint32Array(3)).join("-");
const kindOf = (line) => (line.matches(".removed") ? "removed" : "present");
const codeOf = (line) => line.querySelector("code").textContent;
// A file that is gone since the last look may be in neither the work nor its baseline.
const canComment = (line) => line.closest("[data-commentable]") && !line.closest('[data-key="since"] .file:has(.tag.deleted)');

// around is the code of the lines before and after one, in its own version of the file.
function around(line) {
  const lines = all(line.matches(".removed") ? ".line:not(.added)" : ".line:not(.removed)", line.closest(".patch"));
  return [-1, 1].map((step) => lines[lines.indexOf(line) + step]).map((other) => (other ? codeOf(other) : "")).join("\n");
}

function addComment(line) {
  const comments = commentsOn(selected());
  const comment = {
    id: newID(), file: line.closest(".file").dataset.file, name: line.closest(".patch").dataset.name,
    kind: kindOf(line), code: codeOf(line), around: around(line), line: Number(line.dataset.at), revision: showing().revision, text: "",
  };
  const earlier = comments.find((other) => other.revision === comment.revision && linesOf(other).includes(line));
  if (!earlier) keepComments(selected(), [...comments.filter((other) => other.text), comment]);
  placeComments();
  line.nextElementSibling.querySelector("textarea").focus();
}

// linesLike finds the lines with a comment's code in the diffs of a section, or of all, and linesOf those with its number too.
function linesLike(comment, section = "section") {
  const files = all(`${section}[data-commentable] .file`).filter((file) => file.dataset.file === comment.file);
  return files.flatMap((file) => all(".line", file)).filter((line) => kindOf(line) === comment.kind && codeOf(line) === comment.code);
}
const linesOf = (comment) => linesLike(comment).filter((line) => Number(line.dataset.at) === comment.line);

// carryOver moves a comment on other files to the line that has its code amid the same code: the only one, or that of its number.
function carryOver(comment, revision) {
  const lines = comment.revision === revision ? [] : linesLike(comment, '[data-key="diff"]').filter((line) => around(line) === comment.around);
  const line = lines.length === 1 ? lines[0] : lines.find((line) => Number(line.dataset.at) === comment.line);
  return line ? { ...comment, revision, line: Number(line.dataset.at) } : comment;
}

function commentBox(comment) {
  const field = make("textarea", { rows: 2, placeholder: "What should change here?", ariaLabel: "Your comment" });
  const box = own(make("div", { className: "comment" }, make("p", { className: "by" }), field, make("button", { type: "button" }, "Remove")));
  box.dataset.comment = comment.id;
  return box;
}

// placeComments puts each comment beneath its line, or if that is not shown, beside the verdict's buttons.
function placeComments() {
  const unplaced = document.querySelector("#detail .comments");
  const { revision } = showing();
  const comments = unplaced ? commentsOn(selected()).map((comment) => carryOver(comment, revision)) : [];
  const typing = document.activeElement.closest(".comment") && document.activeElement;
  const spare = Map.groupBy(all(".comment"), (box) => box.dataset.comment);
  for (const comment of comments) {
    const adrift = comment.revision !== revision;
    const lines = adrift ? [] : linesOf(comment);
    for (const line of lines.length ? lines : [null]) {
      const box = spare.get(comment.id)?.shift() ?? commentBox(comment);
      if (line && line.nextElementSibling !== box) line.after(box);
      if (!line && box.parentNode !== unplaced) unplaced.append(box);
      box.firstChild.textContent = `${comment.name}:${comment.line}` + (adrift ? " has changed since, so this goes with the reason" : "");
      if (box.querySelector("textarea").value !== comment.text) box.querySelector("textarea").value = comment.text;
    }
  }
  for (const unused of spare.values()) unused.forEach((box) => box.remove());
  if (typing && typing !== document.activeElement) {
    document.querySelector(`[data-comment="${typing.parentNode.dataset.comment}"] textarea`)?.focus();
  }
  const written = comments.filter((comment) => comment.text.trim()).length;
  if (unplaced) unplaced.dataset.count = written ? `${written} of your comments on lines will go with the verdict.` : "";
}

// findingsFor gives a contract's comments as a verdict on a revision takes them: those adrift as words for its reason.
function findingsFor(contract, revision) {
  const written = commentsOn(contract).map((comment) => carryOver(comment, revision)).filter((comment) => comment.text.trim());
  const quote = (comment) => JSON.stringify(comment.code.trim().slice(0, 80));
  return {
    comments: written.filter((comment) => comment.revision === revision).map((comment) => ({
      file: comment.file, line: comment.line,
      text: (comment.kind === "removed" ? `On the removed line ${quote(comment)}: ` : "") + comment.text,
    })),
    adrift: written.filter((comment) => comment.revision !== revision).map((comment) => `${comment.name}, where it had ${quote(comment)}: ${comment.text}`),
  };
}

function changeComment(box, change) {
  keepComments(selected(), commentsOn(selected()).flatMap((comment) => (comment.id === box.dataset.comment ? change(comment) : comment)));
  placeComments();
}

addEventListener("input", ({ target }) => {
  if (target.matches(".comment textarea")) changeComment(target.parentNode, (comment) => ({ ...comment, text: target.value }));
});

addEventListener("click", ({ target }) => {
  if (target.matches(".line") && canComment(target)) addComment(target); // Its margin, and not its code.
  if (!target.matches(".comment button")) return;
  target.closest(".patch")?.focus();
  changeComment(target.parentNode, () => []);
});

addEventListener("keydown", (event) => {
  const line = event.target.matches(".patch") && (event.target.querySelector(".current") ?? event.target.querySelector(".line"));
  if (!line || !canComment(line) || !["Enter", "c"].includes(event.key) || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  makeCurrent(line);
  addComment(line);
});
