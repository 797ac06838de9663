package project

import (
	"fmt"
	"strings"
	"testing"
)

func TestForgeAt(t *testing.T) {
	for address, want := range map[string]string{
		"https://github.com/acme/engine.git":                     "github acme/engine",
		"https://user:made-up@GitHub.com/acme/engine/":           "github acme/engine",
		"git@github.com:acme/engine.git":                         "github acme/engine",
		"git@github.com-work:acme/engine.js":                     "github acme/engine.js",
		"ssh://git@ssh.github.com:443/acme/engine":               "github acme/engine",
		"git@github.example.com:acme/engine":                     "github https://github.example.com acme/engine",
		"https://github.com.example.com/acme/engine":             "github https://github.com.example.com acme/engine",
		"ssh://git@gitea.example.com:2222/acme/engine.git":       "gitea https://gitea.example.com acme/engine",
		"git@codeberg.org:acme/engine.git":                       "gitea https://codeberg.org acme/engine",
		"https://example.com/gitea/acme/engine.git":              "gitea https://example.com/gitea acme/engine",
		"http://made-up@127.0.0.1:3000/acme/engine.git?t=secret": "gitea http://127.0.0.1:3000 acme/engine",
		"https://user:12/secret@gitea.example.com/acme/engine":   "",
		"https://gitlab.com/acme/engine.git":                     "",
		"https://example.com/group/acme/engine.git":              "",
		"git@example.com:acme/engine.git":                        "",
		"https://github.com/acme":                                "",
		"../gitea/engine":                                        "",
		"file:///srv/gitea/acme/engine":                          "",
	} {
		at := forgeAt(address)
		if got := strings.Join(strings.Fields(fmt.Sprintln(at.Kind, at.URL, at.Repo)), " "); got != want {
			t.Errorf("%s is %q, not %q", address, got, want)
		}
	}
}
