package policy

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/runagent/runagent/internal/lazy"
)

// category is a kind of file that only a person may approve. A path is in it by a whole word of any
// of its segments, by a glob for a whole segment, or by a glob for a segment at the top.
type category struct {
	name                  string
	words, segments, tops string
	// fixed ones decide how reviews go, so no policy can allow them.
	fixed bool
}

var categories = []category{
	{name: "review policy", fixed: true, segments: ".runagent"},
	{name: "campaign", fixed: true, tops: "campaign"},
	{name: "authentication", words: "auth authn authz authentication authenticate authenticator authorization authorisation authorize oauth oidc saml sso ldap login logins " +
		"signin jwt mfa totp rbac acl acls permission permissions"},
	{name: "secrets and cryptography", words: "secret secrets credential credentials password passwords passwd crypto cryptography cipher ciphers encrypt encryption decrypt " +
		"keystore keyring vault tls ssl x509 hmac", segments: ".env .env.* *.pem *.key *.p12 *.pfx *.crt id_rsa* id_ed25519* .netrc .pypirc"},
	{name: "migrations", words: "migration migrations migrate alembic flyway liquibase", segments: "schema.rb schema.sql structure.sql schema.prisma"},
	{name: "CI and infrastructure", words: "terraform kubernetes k8s helm ansible pulumi cloudformation infra infrastructure deploy deployment deployments dockerfile containerfile jenkinsfile",
		segments: ".github .gitea .forgejo .gitlab .gitlab-ci.* .circleci .buildkite .ci ci .travis.yml .drone.* .woodpecker* azure-pipelines.* bitbucket-pipelines.* cloudbuild.* " +
			"*.tf *.tfvars docker-compose* compose.y*ml .devcontainer .husky .githooks .pre-commit-config.* .goreleaser.*"},
	{name: "billing", words: "billing payment payments invoice invoices stripe pricing"},
	{name: "public API", words: "openapi swagger", segments: "api apis public-api public_api publicapi *.proto *.graphql *.thrift"},
	{name: "lock files and toolchain", segments: "*.lock *.lockb *.lockfile *-lock.json *-lock.yaml *.lock.json npm-shrinkwrap.json go.mod go.sum go.work go.work.sum package.json .npmrc .yarnrc* " +
		"cargo.toml .cargo rust-toolchain* pyproject.toml setup.py setup.cfg requirements*.txt pipfile gemfile *.gemspec pom.xml *.gradle *.gradle.kts gradlew gradle-wrapper.* composer.json " +
		"makefile gnumakefile cmakelists.txt flake.nix .tool-versions .nvmrc .node-version .python-version .ruby-version mise.toml .gitmodules .gitattributes"},
	{name: "code owners", segments: "codeowners"},
	{name: "agent instructions", segments: "agents.md claude.md gemini.md .agents .claude .codex .opencode opencode.json* .mcp.json .cursor .cursorrules"},
}

// hump finds where a word of camel case begins, as in parseJWT and JWTParser.
var hump = lazy.Regexp(`([a-z0-9])([A-Z])|([A-Z])([A-Z][a-z])`)

// words gives those of a path with and without their digits, so that both oauth2 and k8s are found.
func words(file string) []string {
	text := strings.ToLower(file + "/" + hump().ReplaceAllString(file, "$1$3 $2$4"))
	return slices.Concat(
		strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) }),
		strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && (r < '0' || r > '9') }),
	)
}

func anySegment(globs string, segments ...string) bool {
	return slices.ContainsFunc(strings.Fields(globs), func(glob string) bool {
		return slices.ContainsFunc(segments, func(segment string) bool {
			ok, _ := path.Match(glob, strings.ToLower(segment))
			return ok
		})
	})
}

// matches takes a glob that names a folder for all beneath it.
func matches(globs []string, file string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		return doublestar.MatchUnvalidated(glob, file) || doublestar.MatchUnvalidated(glob+"/**", file)
	})
}

// denied names the category that keeps a path for a person, or returns "".
func (p *Policy) denied(file string) string {
	segments, found, allowed := strings.Split(file, "/"), words(file), matches(p.Allow, file)
	for _, c := range categories {
		byWord := slices.ContainsFunc(strings.Fields(c.words), func(word string) bool { return slices.Contains(found, word) })
		if (c.fixed || !allowed) && (byWord || anySegment(c.segments, segments...) || anySegment(c.tops, segments[0])) {
			return c.name
		}
	}
	if matches(p.Deny, file) {
		return "the policy's deny"
	}
	return ""
}

var javaTest = lazy.Regexp(`[a-z0-9]Tests?\.(java|kt|cs|swift|php|scala)$`)

// light reports whether a file is prose, a test or a snapshot. Code in a docs folder is none of them.
func (p *Policy) light(file string) bool {
	folders, name := strings.Split(path.Dir(file), "/"), path.Base(file)
	prose := anySegment("*.md *.markdown *.rst *.adoc readme readme.txt changelog changelog.txt", name) ||
		anySegment("*.txt *.mdx", name) && anySegment("doc docs documentation", folders...)
	test := anySegment("test tests testdata __tests__ __snapshots__", folders...) || javaTest().MatchString(name) ||
		anySegment("*_test.* test_*.py *.test.* *.spec.[jt]s *.spec.[jt]sx *_spec.rb *.snap *.ambr *.golden", name)
	return prose || test || matches(p.Prose, file) || matches(p.Tests, file)
}
