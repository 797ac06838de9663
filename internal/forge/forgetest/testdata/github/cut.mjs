// Makes openapi.json.gz: the part of GitHub's OpenAPI description that the fake is checked against.
// The description is GitHub's (github/rest-api-description), as the Octokit contributors publish it
// in the npm package @octokit/openapi, under the MIT licence in LICENSE.
//
//   npm pack @octokit/openapi@24.0.0 && tar xzf octokit-openapi-24.0.0.tgz
//   node cut.mjs package/generated/api.github.com.json > openapi.json.gz
import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";

const repo = "/repos/{owner}/{repo}", pull = `${repo}/pulls/{pull_number}`, issue = `${repo}/issues/{issue_number}`;
const operations = [
  "get /user", "get /app", "get /app/installations", "post /app/installations/{installation_id}/access_tokens",
  "get /installation/repositories", `get ${repo}`, `get ${repo}/installation`,
  `get ${repo}/collaborators/{username}/permission`, `get ${repo}/branches/{branch}/protection`,
  `get ${repo}/rules/branches/{branch}`, `get ${repo}/pulls`, `get ${pull}`, `get ${pull}/reviews`, `post ${pull}/reviews`,
  `put ${pull}/reviews/{review_id}/dismissals`, `get ${issue}/comments`,
  `post ${issue}/comments`, `patch ${repo}/issues/comments/{comment_id}`, `delete ${issue}/labels/{name}`,
  `get ${issue}/reactions`, `post ${repo}/pulls`, `patch ${pull}`, `post ${pull}/requested_reviewers`,
  `get ${repo}/branches/{branch}`, `get ${repo}/commits/{ref}/statuses`, `post ${repo}/statuses/{sha}`,
  `get ${repo}/commits/{ref}/check-runs`, `get ${repo}/actions/jobs/{job_id}/logs`, `get ${pull}/comments`, `get ${issue}/events`,
  `get ${repo}/issues`, `get ${issue}`, `get ${issue}/timeline`,
];
const webhooks = [
  "opened", "reopened", "synchronize", "edited", "closed", "labeled", "unlabeled", "ready-for-review", "converted-to-draft",
  "review-submitted", "review-dismissed", "review-requested", "review-request-removed",
].map((action) => `webhook-pull-request-${action}`);

const full = JSON.parse(readFileSync(process.argv[2], "utf8"));
const { title, version, license } = full.info;
const cut = { openapi: full.openapi, info: { title, version, license }, paths: {}, components: {} };

// Copies a node and all that it refers to, without prose and examples. In a list of properties, every name stays.
function take(node, names = false) {
  if (Array.isArray(node)) return node.map((item) => take(item));
  if (node === null || typeof node !== "object") return node;
  if (node.$ref) {
    const [, , kind, name] = node.$ref.split("/");
    const taken = (cut.components[kind] ??= {});
    if (!(name in taken)) {
      taken[name] = {};
      taken[name] = take(full.components[kind][name]);
    }
  }
  return Object.fromEntries(Object.entries(node)
    .filter(([key]) => names || !/^(description|summary|title|examples?|externalDocs|tags|x-.*)$/.test(key))
    .map(([key, value]) => [key, take(value, !names && key === "properties")]));
}

for (const [method, path] of operations.map((o) => o.split(" "))) (cut.paths[path] ??= {})[method] = take(full.paths[path][method]);
for (const name of webhooks) take({ $ref: `#/components/schemas/${name}` });

// The one change: once a fork is deleted GitHub sends null here, which its description does not allow.
const { schemas } = cut.components;
const events = webhooks.flatMap((name) => schemas[name].oneOf ?? schemas[name]);
for (const pr of [schemas["pull-request"], schemas["pull-request-simple"], ...events.map((event) => event.properties.pull_request)]) {
  const head = pr.properties?.head.properties;
  for (const field of head ? ["repo", "user", "label"] : []) {
    head[field] = head[field].$ref ? { nullable: true, allOf: [head[field]] } : { ...head[field], nullable: true };
  }
}
process.stdout.write(gzipSync(JSON.stringify(cut), { level: 9 }));
