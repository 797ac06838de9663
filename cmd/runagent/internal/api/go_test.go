package api

import (
	"go/ast"
	"go/token"
	"path"
	"regexp"
	"strings"
	"testing"
)

var private = regexp.MustCompile(`^cmd/|(^|/)internal(/|$)`)

func (l listing) goAPI(src source) {
	for dir, p := range src {
		if private.MatchString(dir) {
			continue
		}
		for _, file := range p.files {
			for _, decl := range file.Decls {
				if f, ok := decl.(*ast.FuncDecl); ok && f.Recv == nil && f.Name.IsExported() {
					l.add("go %s.%s %s", dir, f.Name, text(f.Type))
				} else if values, ok := decl.(*ast.GenDecl); ok && (values.Tok == token.CONST || values.Tok == token.VAR) {
					l.values(dir, values)
				}
			}
		}
		for name, d := range p.types {
			if ast.IsExported(name) {
				l.namedType("go "+dir+"."+name, src, d)
			}
		}
	}
}

// values gives a typed constant's string too, since records and answers hold it.
func (l listing) values(dir string, decl *ast.GenDecl) {
	for _, spec := range decl.Specs {
		spec := spec.(*ast.ValueSpec)
		for i, name := range spec.Names {
			value := ""
			if decl.Tok == token.CONST && spec.Type != nil && i < len(spec.Values) && literal(spec.Values[i]) != "" {
				value = "= " + text(spec.Values[i])
			}
			if name.IsExported() {
				l.add("go %s.%s %s %s %s", dir, name, decl.Tok, text(spec.Type), value)
			}
		}
	}
}

func (l listing) namedType(at string, src source, d declared) {
	// An interface is one line, because a new method would break whoever implements it.
	shape := text(d.Type)
	if _, ok := d.Type.(*ast.StructType); ok {
		shape = "struct"
	} else if d.Assign.IsValid() {
		shape = "= " + shape
	}
	l.add("%s type %s", at, shape)
	l.members(at, src, d)
}

// members includes those that come from an embedded type which has no lines of its own.
func (l listing) members(at string, src source, d declared) {
	for _, method := range d.pkg.methods[d.Name.Name] {
		if method.Name.IsExported() {
			receiver := "method"
			if strings.HasPrefix(text(method.Recv.List[0].Type), "*") {
				receiver = "pointer method"
			}
			l.add("%s.%s %s%s", at, method.Name, receiver, strings.TrimPrefix(text(method.Type), "func"))
		}
	}
	fields, ok := d.Type.(*ast.StructType)
	if !ok {
		return
	}
	for _, field := range fields.Fields.List {
		for _, name := range field.Names {
			if name.IsExported() {
				l.add("%s.%s field %s", at, name, text(field.Type))
			}
		}
		if name := baseName(field.Type); field.Names == nil && ast.IsExported(name) {
			l.add("%s.%s embedded %s", at, name, text(field.Type))
		} else if inner, ok := src.find(d, field.Type); ok && field.Names == nil {
			l.members(at, src, inner)
		}
	}
}

// A type that users cannot name, or that belongs to another module, could not be kept as promised.
func TestPublicSignaturesHoldOnlyPublicTypes(t *testing.T) {
	src, all := readSource(t), listing{}
	all.goAPI(src)
	for dir, p := range src {
		foreign := p.foreignPackages()
		for line := range all {
			declaration, ours := strings.CutPrefix(line, "go "+dir+".")
			_, signature, _ := strings.Cut(declaration, " ")
			signature, _, _ = strings.Cut(strings.TrimPrefix(signature, "pointer "), `"`)
			for _, name := range identifier.FindAllString(signature, -1) {
				qualifier, _, qualified := strings.Cut(name, ".")
				_, local := p.types[name]
				if ours && (qualified && foreign[qualifier] || local && !ast.IsExported(name)) {
					t.Errorf("%s is not public, in: %s", name, line)
				}
			}
		}
	}
}

var identifier = regexp.MustCompile(`\w+(\.\w+)?`)

// foreignPackages holds the qualifiers that are neither the standard library's nor a public package's.
func (p *pkg) foreignPackages() map[string]bool {
	foreign := map[string]bool{}
	for _, file := range p.files {
		public := map[string]bool{}
		for _, spec := range file.Imports {
			dir, ours := strings.CutPrefix(literal(spec.Path), module)
			host, _, _ := strings.Cut(dir, "/")
			public[path.Base(dir)] = ours && !private.MatchString(dir) || !ours && !strings.Contains(host, ".")
		}
		for n := range ast.Preorder(file) {
			if selector, ok := n.(*ast.SelectorExpr); ok && !public[text(selector.X)] {
				foreign[text(selector.X)] = true
			}
		}
	}
	return foreign
}
