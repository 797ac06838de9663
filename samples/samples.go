// Package samples holds example campaigns and contracts, and the starting files
// of a new campaign.
package samples

import (
	"bytes"
	"embed"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/template"

	"github.com/runagent/runagent/roles"
)

// FS holds two examples: single, with one repository, and paired, with two. Each
// has a campaign folder and a contracts folder.
//
//go:embed single paired
var FS embed.FS

//go:embed *.tmpl
var templateFiles embed.FS

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{"scalar": scalar}).ParseFS(templateFiles, "*.tmpl"))
})

// Config returns a commented campaign.yaml for repos, which are paths by name. It
// has one role for each kind, with its prompt in roles/KIND.md. An empty model is
// left out. Roles of the runner "command" run a program called agent. Every role is passed env.
func Config(repos map[string]string, runner, model string, env ...string) []byte {
	example := ""
	for name := range repos {
		if example == "" || name < example {
			example = name
		}
	}
	return render("campaign.yaml.tmpl", struct {
		Repos                  map[string]string
		Example, Runner, Model string
		Kinds                  []roles.Kind
		Env                    []string
	}{repos, example, runner, model, roles.Kinds(), env})
}

// Contract returns a commented example of a contract, in YAML, on the named repository.
func Contract(repo string) []byte { return render("contract.yaml.tmpl", repo) }

func render(name string, data any) []byte {
	var out bytes.Buffer
	if err := templates().ExecuteTemplate(&out, name, data); err != nil {
		panic(fmt.Sprintf("samples: a built-in template is broken: %v", err))
	}
	return out.Bytes()
}

var plain = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(\.|(\.\.?/|[A-Za-z/])[\w./-]*)$`) })

// scalar quotes text unless YAML is sure to read it as that text. Go's escapes are valid YAML.
func scalar(text string) string {
	if plain().MatchString(text) && !slices.Contains([]string{"true", "false", "null"}, strings.ToLower(text)) {
		return text
	}
	return strconv.Quote(text)
}
