package project

import (
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"
)

// nodePackage is a package.json.
type nodePackage struct {
	Name            string
	PackageManager  string
	Workspaces      workspaceGlobs
	Scripts         stringTable
	Dependencies    stringTable
	DevDependencies stringTable
	Main, Exports   entryPoints

	dir string
}

// workspaceGlobs is a list, which yarn also allows beneath a key `packages`.
type workspaceGlobs []string

func (w *workspaceGlobs) UnmarshalJSON(data []byte) error {
	if data[0] == '{' {
		return json.Unmarshal(data, &struct{ Packages *[]string }{(*[]string)(w)})
	}
	return json.Unmarshal(data, (*[]string)(w))
}

// stringTable keeps the strings of an object. npm allows other values there, and people use them as comments.
type stringTable map[string]string

func (t *stringTable) UnmarshalJSON(data []byte) error {
	*t = stringTable{}
	for name, value := range gjson.ParseBytes(data).Map() {
		if value.Type == gjson.String {
			(*t)[name] = value.Str
		}
	}
	return nil
}

// entryPoints are the files that `main` or `exports` names, at any depth of conditions.
type entryPoints []string

func (e *entryPoints) UnmarshalJSON(data []byte) error {
	e.collect(gjson.ParseBytes(data))
	return nil
}

func (e *entryPoints) collect(value gjson.Result) {
	switch value.Type {
	case gjson.String:
		*e = append(*e, value.Str)
	case gjson.JSON:
		value.ForEach(func(_, inner gjson.Result) bool {
			e.collect(inner)
			return true
		})
	}
}

// hasScript reports whether the script exists, and is not the placeholder of `npm init`.
func (p nodePackage) hasScript(name string) bool {
	script := strings.TrimSpace(p.Scripts[name])
	return script != "" && !strings.Contains(script, "no test specified")
}

func (p nodePackage) dependsOn(other nodePackage) bool {
	_, needed := p.Dependencies[other.Name]
	_, neededToDevelop := p.DevDependencies[other.Name]
	return needed || neededToDevelop
}
