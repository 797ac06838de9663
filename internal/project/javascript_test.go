package project

import (
	"maps"
	"strings"
	"testing"
)

func TestSetupInputs(t *testing.T) {
	const plain = `{"scripts": {"test": "x", "prepare": "husky"}}`
	const workspace = `{"workspaces": ["p/*"], "scripts": {"test": "x"}}`
	for _, c := range []struct {
		files committed
		want  string
	}{
		{committed{"package.json": plain, "package-lock.json": "", ".nvmrc": ""}, "package.json package-lock.json .npmrc .nvmrc"},
		{committed{"w[1]/package.json": plain, "w[1]/yarn.lock": ""}, `w\[1\]/package.json w\[1\]/yarn.lock w\[1\]/.yarnrc w\[1\]/.npmrc`},
		{committed{"package.json": workspace, "package-lock.json": "", "p/a/package.json": "{}", "go.mod": "", "a.go": ""},
			"**/package.json package-lock.json .npmrc"},
		{files: committed{"package.json": workspace, "package-lock.json": "", "p/a/package.json": `{"scripts": {"prepare": "tsc"}}`}},
		{files: committed{"package.json": `{"scripts": {"postinstall": "husky && patch-package"}}`, "package-lock.json": ""}},
		{files: committed{"package.json": plain, "package-lock.json": "", "binding.gyp": ""}},
		{files: committed{"package.json": plain}},
		{files: committed{"package.json": plain, "pnpm-lock.yaml": ""}},
		{files: committed{"package.json": plain, "package-lock.json": "", "requirements.txt": "", "test_a.py": ""}},
	} {
		survey := Detect(c.files.tree(), func(string) bool { return true })
		if got := strings.Join(survey.SetupInputs(), " "); got != c.want || survey.Setup() == "" {
			t.Errorf("%v: the inputs of %q are %q, want %q", c.files, survey.Setup(), got, c.want)
		}
	}
}

func TestDetectJavaScript(t *testing.T) {
	const (
		tested      = `{"scripts": {"test": "vitest"}}`
		placeholder = `{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}`
		workspace   = `{"workspaces": ["packages/*"]}`
		app         = `{"name": "app", "main": "dist/a.js", "dependencies": {"lib": "*"}, "scripts": {"test": "jest", "build": "tsc"}}`
		lib         = `{"name": "lib", "exports": {".": {"import": "./dist/a.js"}}, "scripts": {"build": "tsc"}}`
		vitestFlags = `--reporter=default --reporter=junit --outputFile.junit="${RUNAGENT_REPORT:-$(mktemp)}"`
		unlocked    = "npm install --no-package-lock"
	)
	// with returns a project of that package.json and those other files.
	with := func(manifest string, others committed) committed {
		files := committed{"package.json": manifest, ".gitignore": "node_modules/"}
		maps.Copy(files, others)
		return files
	}
	checkDetections(t, []detection{
		{name: "npm", files: with(tested, committed{"package-lock.json": ""}), setup: "npm ci", tests: "CI=true npm test"},
		{name: "BOM, CRLF and odd values", files: with("\ufeff{\r\n"+`"main": false, "scripts": {"//": ["x"], "test": "jest"}}`, nil),
			setup: unlocked, tests: "CI=true npm test"},
		{name: "malformed", files: with(`{"scripts": `, committed{"packages/a/package.json": tested}), note: "package.json cannot be read (unexpected end"},
		{name: "malformed member", files: with(workspace, committed{"packages/a/package.json": "[]"}), note: "packages/a/package.json cannot be read"},
		{name: "placeholder", files: with(placeholder, nil), setup: unlocked},
		{name: "bun", files: with(tested, committed{"bun.lock": ""}), note: "for Bun"},
		{name: "Playwright", files: with(tested, committed{"e2e/playwright.config.ts": ""}), setup: unlocked, tests: "CI=true npm test", serial: true},

		{name: "pnpm", files: with(tested, committed{"pnpm-lock.yaml": ""}),
			setup: "CI=true pnpm install --frozen-lockfile", tests: "CI=true pnpm test"},
		{name: "pnpm passes flags on", files: with(tested, committed{"pnpm-lock.yaml": "", "a.test.ts": ""}), report: "junit",
			setup: "CI=true pnpm install --frozen-lockfile", tests: "CI=true pnpm run test " + vitestFlags},
		{name: "pnpm members", files: with("{}", committed{"pnpm-workspace.yaml": "packages: ['p/*']", "p/a/package.json": tested, "p/a/a.test.ts": ""}),
			setup: "CI=true pnpm install --no-lockfile", report: "junit",
			tests: "export CI=true && " + runAll("junit", testRun{"$(dirname p/*/package.json)", "pnpm run --if-present test " + vitestFlags})},
		{name: "yarn passes flags on", files: with(tested, committed{"yarn.lock": "", "a.test.ts": ""}), report: "junit",
			setup: "yarn install --frozen-lockfile", tests: "CI=true yarn test " + vitestFlags},
		{name: "corepack", files: with(`{"packageManager": "pnpm@10.1.0", "scripts": {"test": "x"}}`, committed{"package-lock.json": ""}), missing: "pnpm",
			setup: "CI=true corepack pnpm install --no-lockfile", tests: "CI=true corepack pnpm test"},
		{name: "yarn classic", files: with(tested, committed{"yarn.lock": "# yarn lockfile v1"}),
			setup: "yarn install --frozen-lockfile", tests: "CI=true yarn test"},
		{name: "yarn berry", files: with(tested, committed{"yarn.lock": "__metadata:", ".gitignore": "node_modules\n.yarn/*\n.pnp.*"}),
			setup: "yarn install --immutable", tests: "CI=true yarn test"},
		{name: "yarn berry with no lock", files: with(tested, committed{".yarnrc.yml": "nodeLinker: node-modules"}),
			setup: "yarn install --no-immutable", tests: "CI=true yarn test", exclude: "yarn.lock .yarn/install-state.gz"},

		{name: "watching jest", files: with(`{"scripts": {"test": "jest --watchAll"}}`, nil),
			setup: unlocked, tests: "CI=true npm test -- --watchAll=false"},
		{name: "Angular", files: with(`{"scripts": {"test": "ng test"}}`, nil), setup: unlocked, tests: "CI=true npm test -- --watch=false"},
		{name: "watching, and a script that ends", files: with(`{"scripts": {"test": "vitest --watch", "test:ci": "vitest run"}}`, nil),
			setup: unlocked, tests: "CI=true npm run test:ci"},
		{name: "only watching", files: with(`{"scripts": {"test": "node --test --watch"}}`, nil), setup: unlocked, note: "would never end"},

		{name: "members have the tests", files: with(workspace, committed{"packages/a/package.json": tested, "packages/b/package.json": "{}"}),
			setup: unlocked, tests: "CI=true npm test --workspaces --if-present"},
		{name: "a member has the placeholder", files: with(workspace, committed{"packages/a/package.json": tested, "packages/b/package.json": placeholder}),
			setup: unlocked, tests: "export CI=true && (cd packages/a && npm test)"},
		{name: "yarn members",
			files: with(`{"workspaces": {"packages": ["./p/*", "!p/c"]}}`,
				committed{"yarn.lock": "", "p/a/package.json": tested, "p/b/package.json": tested, "p/c/package.json": tested}),
			setup: "yarn install --frozen-lockfile", tests: `export CI=true && for d in p/a p/b; do (cd "$d" && yarn test) || exit; done`},
		{name: "members are built in order", files: with(workspace, committed{"packages/app/package.json": app, "packages/lib/package.json": lib}),
			setup: unlocked,
			tests: `export CI=true && for d in packages/lib packages/app; do (cd "$d" && npm run build) || exit; done && npm test --workspaces --if-present`},
		{name: "pnpm builds", files: with("{}", committed{"pnpm-workspace.yaml": "packages: ['*']", "app/package.json": app, "lib/package.json": lib}),
			setup: "CI=true pnpm install --no-lockfile", tests: "export CI=true && pnpm -r run build && pnpm -r test"},
		{name: "the top builds", files: with(`{"workspaces": ["*"], "scripts": {"test": "jest", "build": "tsc -b"}}`, committed{"lib/package.json": lib}),
			setup: unlocked, tests: "export CI=true && npm run build && npm test"},
		{name: "the build is committed", files: with(app, committed{"dist/a.js": ""}), setup: unlocked, tests: "CI=true npm test"},
		{name: "the top has only hooks", files: with("{}", committed{"web/package.json": tested}),
			setup: "set -e\n" + unlocked + "\n(cd web; " + unlocked + ")", tests: "cd web && CI=true npm test"},
	})
}
