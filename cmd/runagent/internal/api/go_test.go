package api

import (
	"fmt"
	"go/ast"
	"go/token"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var private = regexp.MustCompile(`^cmd/|(^|/)internal(/|$)`)

// goLister lists one public package. What the package forwards to an internal one is listed as its own,
// so that moving code changes no line.
type goLister struct {
	src     source
	pkg     *pkg
	aliases map[declared][]declared // The public names of each internal type that has any.
	lines   listing
	leaks   listing // Each use of a type that is not public.
}

// goAPI adds the exported names of the public packages. It returns the uses of types that are not public.
func (l listing) goAPI(src source) (leaks listing) {
	leaks = listing{}
	aliases := src.publicAliases()
	for dir, p := range src {
		if !private.MatchString(dir) {
			goLister{src, p, aliases, l, leaks}.list()
		}
	}
	return leaks
}

func (src source) publicAliases() map[declared][]declared {
	aliases := map[declared][]declared{}
	for _, dir := range slices.Sorted(maps.Keys(src)) {
		for _, name := range slices.Sorted(maps.Keys(src[dir].types)) {
			alias := src[dir].types[name]
			if target := src.unalias(alias); alias.public() && !target.public() {
				aliases[target] = append(aliases[target], alias)
			}
		}
	}
	return aliases
}

func (d declared) public() bool { return d.Name.IsExported() && !private.MatchString(d.pkg.dir) }

func (g goLister) list() {
	prefix := "go " + g.pkg.dir + "."
	for _, file := range g.pkg.files {
		for _, decl := range file.Decls {
			if f, ok := decl.(*ast.FuncDecl); ok && f.Recv == nil && f.Name.IsExported() {
				at := prefix + f.Name.Name
				g.lines.add("%s %s", at, g.spell(at, scope{g.pkg, file}, f.Type))
			}
		}
	}
	for name, v := range g.pkg.values {
		if ast.IsExported(name) {
			g.value(prefix+name, g.src.origin(v))
		}
	}
	for name, d := range g.pkg.types {
		if ast.IsExported(name) {
			g.namedType(prefix+name, d)
		}
	}
}

// value gives a typed constant's string too, since records and answers hold it.
func (g goLister) value(at string, v value) {
	content := ""
	if v.keyword == token.CONST && v.typ != nil && literal(v.expr) != "" {
		content = "= " + text(v.expr)
	}
	g.lines.add("%s %s %s %s", at, v.keyword, g.spell(at, v.scope, v.typ), content)
}

func (g goLister) namedType(at string, d declared) {
	if target := g.src.unalias(d); !target.public() {
		d = target
	}
	// An interface is one line, because a new method would break whoever implements it.
	if _, ok := d.Type.(*ast.StructType); ok {
		g.lines.add("%s type struct", at)
	} else if d.Assign.IsValid() {
		g.lines.add("%s type = %s", at, g.spell(at, d.scope, d.Type))
	} else {
		g.lines.add("%s type %s", at, g.spell(at, d.scope, d.Type))
	}
	g.members(at, d)
}

// members includes those that come from an embedded type which has no lines of its own.
func (g goLister) members(owner string, d declared) {
	for _, m := range d.pkg.methods[d.Name.Name] {
		if m.Name.IsExported() {
			receiver := "method"
			if strings.HasPrefix(text(m.Recv.List[0].Type), "*") {
				receiver = "pointer method"
			}
			at := owner + "." + m.Name.Name
			g.lines.add("%s %s%s", at, receiver, strings.TrimPrefix(g.spell(at, m.scope, m.Type), "func"))
		}
	}
	fields, ok := d.Type.(*ast.StructType)
	if !ok {
		return
	}
	for _, field := range fields.Fields.List {
		for _, name := range field.Names {
			if at := owner + "." + name.Name; name.IsExported() {
				g.lines.add("%s field %s", at, g.spell(at, d.scope, field.Type))
			}
		}
		if name := baseName(field.Type); field.Names == nil && ast.IsExported(name) {
			at := owner + "." + name
			g.lines.add("%s embedded %s", at, g.spell(at, d.scope, field.Type))
		} else if inner, ok := g.src.find(d.scope, field.Type); ok && field.Names == nil {
			g.members(owner, inner)
		}
	}
}

// word matches T and p.T. It takes in the bracket after an interface's method, which is then no type's name.
var word = regexp.MustCompile(`\w+(\.\w+)?\(?`)

// spell writes the type e, from the declaration of at, as the package that is being listed would.
func (g goLister) spell(at string, from scope, e ast.Expr) string {
	return word.ReplaceAllStringFunc(text(e), func(name string) string {
		p, bare := g.src.locate(from, name)
		d, ours := p.types[bare]
		if !ours {
			if qualifier, _, qualified := strings.Cut(name, "."); qualified && !standard(from.imported(qualifier)) {
				g.leaks.add("%s uses %s", at, name)
			}
			return name
		}
		known, ok := g.publicName(d)
		if !ok {
			g.leaks.add("%s uses %s", at, relative(d, g.pkg))
		}
		return relative(known, g.pkg)
	})
}

// publicName returns the declaration by which users know d: the listed package's own, if there are several.
// If there is none, it returns d and false.
func (g goLister) publicName(d declared) (declared, bool) {
	if d.public() {
		return d, true
	}
	target := g.src.unalias(d)
	if target.public() {
		return target, true
	}
	aliases := g.aliases[target]
	if len(aliases) == 0 {
		return d, false
	}
	own := slices.IndexFunc(aliases, func(alias declared) bool { return alias.pkg == g.pkg })
	return aliases[max(own, 0)], true
}

// relative is d's name in the code of the package from.
func relative(d declared, from *pkg) string {
	if d.pkg == from {
		return d.Name.Name
	}
	return fmt.Sprintf("%s.%s", path.Base(d.pkg.dir), d.Name)
}

func standard(importPath string) bool {
	host, _, _ := strings.Cut(importPath, "/")
	return host != "" && !strings.Contains(host, ".")
}

// A type that users cannot name, or that belongs to another module, could not be kept as promised.
func TestPublicSignaturesHoldOnlyPublicTypes(t *testing.T) {
	if leaks := (listing{}).goAPI(readSource(t, os.DirFS(top))); len(leaks) > 0 {
		t.Errorf("these use a type that is not public and has no public alias:\n%s", leaks.without(nil))
	}
}
