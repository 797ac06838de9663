package api

import (
	"go/ast"
	"go/parser"
	"go/printer"
	"go/token"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"
	"testing"
)

const module = "github.com/runagent/runagent/"

// source is the module's code without its tests, parsed and not type-checked, by folder.
type source map[string]*pkg

type pkg struct {
	files   []*ast.File
	types   map[string]declared
	methods map[string][]*ast.FuncDecl
}

// declared is a type, with the place in which its names are looked up.
type declared struct {
	*ast.TypeSpec
	pkg  *pkg
	file *ast.File
}

func readSource(t *testing.T) source {
	src := source{}
	err := fs.WalkDir(os.DirFS(top), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && name != "." && (entry.Name() == "testdata" || entry.Name()[0] == '.') {
			return fs.SkipDir
		} else if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path.Join(top, name), nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		if src[path.Dir(name)] == nil {
			src[path.Dir(name)] = &pkg{types: map[string]declared{}, methods: map[string][]*ast.FuncDecl{}}
		}
		src[path.Dir(name)].take(file)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return src
}

func (p *pkg) take(file *ast.File) {
	p.files = append(p.files, file)
	ast.Inspect(file, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.TypeSpec:
			p.types[n.Name.Name] = declared{n, p, file}
		case *ast.FuncDecl:
			if n.Recv != nil {
				owner := baseName(n.Recv.List[0].Type)
				p.methods[owner] = append(p.methods[owner], n)
			}
			return false
		}
		return true
	})
}

// find returns the module's type that e names, as seen from the declaration of another.
func (src source) find(from declared, e ast.Expr) (d declared, ok bool) {
	switch e := e.(type) {
	case *ast.StarExpr:
		return src.find(from, e.X)
	case *ast.Ident:
		d, ok = from.pkg.types[e.Name]
	case *ast.SelectorExpr:
		for _, spec := range from.file.Imports {
			dir, ours := strings.CutPrefix(literal(spec.Path), module)
			if ours && (spec.Name == nil && path.Base(dir) == text(e.X) || spec.Name != nil && spec.Name.Name == text(e.X)) {
				d, ok = src[dir].types[e.Sel.Name]
			}
		}
	}
	return d, ok
}

// each visits the nodes of one kind in the package's functions that have the name, or in all for "".
func each[N ast.Node](p *pkg, function string, visit func(N)) {
	for _, file := range p.files {
		for _, decl := range file.Decls {
			if f, ok := decl.(*ast.FuncDecl); function == "" || ok && f.Name.Name == function {
				for n := range ast.Preorder(decl) {
					if n, ok := n.(N); ok {
						visit(n)
					}
				}
			}
		}
	}
}

// baseName is T for T, *T, p.T and T[P].
func baseName(e ast.Expr) string {
	name, _, _ := strings.Cut(text(e), "[")
	return name[strings.LastIndexAny(name, "*.")+1:]
}

// literal is the value of a string literal, or "".
func literal(e ast.Expr) (value string) {
	if lit, ok := e.(*ast.BasicLit); ok && lit != nil {
		value, _ = strconv.Unquote(lit.Value)
	}
	return value
}

// text prints e without the names of parameters and results, which may change.
func text(e ast.Expr) string {
	if e == nil {
		return ""
	}
	for n := range ast.Preorder(e) {
		if f, ok := n.(*ast.FuncType); ok {
			f.Params, f.Results = unnamed(f.Params), unnamed(f.Results)
		}
	}
	var out strings.Builder
	_ = printer.Fprint(&out, token.NewFileSet(), e) // A builder does not fail.
	return out.String()
}

func unnamed(fields *ast.FieldList) *ast.FieldList {
	if fields == nil {
		return nil
	}
	var out ast.FieldList
	for _, field := range fields.List {
		for range max(1, len(field.Names)) {
			out.List = append(out.List, &ast.Field{Type: field.Type})
		}
	}
	return &out
}
