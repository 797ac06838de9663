package api

import (
	"go/ast"
	"go/parser"
	"go/printer"
	"go/token"
	"io/fs"
	"path"
	"strconv"
	"strings"
	"testing"
)

const module = "github.com/runagent/runagent/"

// source is the module's code without its tests, parsed and not type-checked, by folder.
type source map[string]*pkg

type pkg struct {
	dir     string
	files   []*ast.File
	types   map[string]declared
	values  map[string]value
	methods map[string][]method // By the name of the receiver's type.
}

// scope is the place in which the names in a declaration are looked up.
type scope struct {
	pkg  *pkg
	file *ast.File
}

// declared is a type.
type declared struct {
	*ast.TypeSpec
	scope
}

type method struct {
	*ast.FuncDecl
	scope
}

// value is a constant or a variable. Its type and its expression are nil where the source leaves them out.
type value struct {
	keyword   token.Token
	typ, expr ast.Expr
	scope
}

func readSource(t *testing.T, files fs.FS) source {
	src := source{}
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && name != "." && (entry.Name() == "testdata" || entry.Name()[0] == '.') {
			return fs.SkipDir
		} else if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		code, err := fs.ReadFile(files, name)
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, code, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		dir := path.Dir(name)
		if src[dir] == nil {
			src[dir] = &pkg{dir: dir, types: map[string]declared{}, values: map[string]value{}, methods: map[string][]method{}}
		}
		src[dir].add(file)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return src
}

func (p *pkg) add(file *ast.File) {
	p.files = append(p.files, file)
	here := scope{p, file}
	for _, decl := range file.Decls {
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			if decl.Recv != nil {
				owner := baseName(decl.Recv.List[0].Type)
				p.methods[owner] = append(p.methods[owner], method{decl, here})
			}
		case *ast.GenDecl:
			for _, spec := range decl.Specs {
				switch spec := spec.(type) {
				case *ast.TypeSpec:
					p.types[spec.Name.Name] = declared{spec, here}
				case *ast.ValueSpec:
					for i, name := range spec.Names {
						v := value{keyword: decl.Tok, typ: spec.Type, scope: here}
						if i < len(spec.Values) {
							v.expr = spec.Values[i]
						}
						p.values[name.Name] = v
					}
				}
			}
		}
	}
}

// imported returns the path of the package that the file knows as qualifier, or "" if its imports do not tell.
func (from scope) imported(qualifier string) string {
	for _, spec := range from.file.Imports {
		name := path.Base(literal(spec.Path))
		if spec.Name != nil {
			name = spec.Name.Name
		}
		if name == qualifier {
			return literal(spec.Path)
		}
	}
	return ""
}

// locate splits T or p.T into its package and its bare name. The package is empty if it is not the module's.
func (src source) locate(from scope, name string) (*pkg, string) {
	qualifier, bare, qualified := strings.Cut(name, ".")
	if !qualified {
		return from.pkg, name
	}
	if dir, ours := strings.CutPrefix(from.imported(qualifier), module); ours {
		return src[dir], bare
	}
	return &pkg{}, bare
}

// find returns the module's type that e names or points to, at the end of any aliases.
func (src source) find(from scope, e ast.Expr) (declared, bool) {
	p, name := src.locate(from, strings.TrimPrefix(text(e), "*"))
	d, ok := p.types[name]
	if !ok {
		return d, false
	}
	return src.unalias(d), true
}

// unalias follows d for as long as it is another name for one of the module's types.
func (src source) unalias(d declared) declared {
	if d.Assign.IsValid() {
		p, name := src.locate(d.scope, text(d.Type))
		if target, ok := p.types[name]; ok {
			return src.unalias(target)
		}
	}
	return d
}

// origin follows v for as long as it only repeats a constant or variable of an internal package.
func (src source) origin(v value) value {
	p, name := src.locate(v.scope, text(v.expr))
	if target, ok := p.values[name]; ok && private.MatchString(p.dir) && target.keyword == v.keyword {
		if v.typ == nil || target.typ != nil {
			return src.origin(target)
		}
		v.expr = src.origin(target).expr
	}
	return v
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
