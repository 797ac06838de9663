package roles

import (
	"embed"
	"fmt"
	"strings"
	"sync"
	"text/template"
)

//go:embed *.tmpl
var templateFiles embed.FS

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"inline": inline, "fence": fence, "shorten": shorten, "globs": globs, "paths": paths, "notes": notes, "note": note,
	}).ParseFS(templateFiles, "*.tmpl"))
})

func render(name string, data any) string {
	var out strings.Builder
	if err := templates().ExecuteTemplate(&out, name, data); err != nil {
		panic(fmt.Sprintf("roles: a built-in template is broken: %v", err))
	}
	return out.String()
}
