package api

import (
	"cmp"
	"go/ast"
	"reflect"
	"slices"
	"strings"
)

const commandRoot = "cmd/runagent/internal/"

// answers lists the fields of every struct that embeds call.Answer. An answer is named for its
// type: logsResult is "logs".
func (l listing) answers(src source) {
	for _, dir := range []string{"cli", "call"} {
		for name, d := range src[commandRoot+dir].types {
			if d := src.unalias(d); src.isAnswer(d) {
				l.json("answer "+strings.ToLower(strings.TrimSuffix(name, "Result"))+" $", src, d, d.Type, nil)
			}
		}
	}
}

func (src source) isAnswer(d declared) bool {
	answer := src.unalias(src[commandRoot+"call"].types["Answer"])
	fields, ok := d.Type.(*ast.StructType)
	return ok && slices.ContainsFunc(fields.Fields.List, func(field *ast.Field) bool {
		inner, ok := src.find(d.scope, field.Type)
		return ok && field.Names == nil && (inner == answer || src.isAnswer(inner))
	})
}

// jsonKinds holds what encoding/json makes of types from outside the module. Others keep their Go names.
var jsonKinds = map[string]string{
	"bool": "boolean", "int": "integer", "int64": "integer", "uint32": "integer", "uint64": "integer", "float64": "number",
	"[]byte": "string", "time.Time": "string", "time.Duration": "integer", "json.RawMessage": "any",
}

// json lists the values in e, which is part of the type in. The types in open are being listed.
func (l listing) json(at string, src source, in declared, e ast.Expr, open []declared) {
	if kind := jsonKinds[text(e)]; kind != "" {
		l.add("%s %s", at, kind)
		return
	}
	switch e := e.(type) {
	case *ast.StarExpr:
		l.json(at, src, in, e.X, open)
	case *ast.ArrayType:
		l.json(at+"[]", src, in, e.Elt, open)
	case *ast.MapType:
		l.json(at+".*", src, in, e.Value, open)
	case *ast.StructType:
		for _, field := range e.Fields.List {
			key, _, _ := strings.Cut(reflect.StructTag(literal(field.Tag)).Get("json"), ",")
			if field.Names == nil && key != "-" {
				l.json(strings.TrimSuffix(at+"."+key, "."), src, in, field.Type, open)
			}
			for _, name := range field.Names {
				if name.IsExported() && key != "-" {
					l.json(at+"."+cmp.Or(key, name.Name), src, in, field.Type, open)
				}
			}
		}
	default:
		switch d, ours := src.find(in.scope, e); {
		case !ours:
			l.add("%s %s", at, text(e))
		case d.has("MarshalJSON") || slices.Contains(open, d):
			l.add("%s any", at)
		case d.has("MarshalText"):
			l.add("%s string", at)
		default:
			l.json(at, src, d, d.Type, append(open, d))
		}
	}
}

func (d declared) has(name string) bool {
	return slices.ContainsFunc(d.pkg.methods[d.Name.Name], func(m method) bool { return m.Name.Name == name })
}

// codes lists reason codes and exit codes.
func (l listing) codes(src source) {
	each(src["schema"], "", func(spec *ast.ValueSpec) {
		if text(spec.Type) == "Code" && len(spec.Values) == 1 {
			l.add("reason %s", literal(spec.Values[0]))
		}
	})
	each(src[commandRoot+"cli"], "finish", func(r *ast.ReturnStmt) {
		if code, ok := r.Results[0].(*ast.BasicLit); ok {
			l.add("exit %s", code.Value)
		}
	})
}

// routes reads each server's routes from where it declares them.
func (l listing) routes(src source) {
	for _, server := range []string{"review", "monitor"} {
		each(src[commandRoot+server], "", func(call *ast.CallExpr) {
			if baseName(call.Fun) == "HandleFunc" {
				l.add("route %s %s", server, literal(call.Args[0]))
			}
		})
	}
	each(src[commandRoot+"board"], "ServeHTTP", func(pages *ast.CompositeLit) {
		if text(pages.Type) == "[]string" {
			for _, page := range pages.Elts {
				l.add("route board GET /%s", literal(page))
			}
		}
	})
	each(src[commandRoot+"board"], "ServeHTTP", func(test *ast.BinaryExpr) {
		if text(test.X) == "page" {
			l.add("route board POST /%s", literal(test.Y))
		}
	})
	cluster, prefix := src[commandRoot+"cluster"], ""
	each(cluster, "", func(spec *ast.ValueSpec) {
		if spec.Names[0].Name == "api" {
			prefix = literal(spec.Values[0])
		}
	})
	each(cluster, "routes", func(call *ast.CallExpr) {
		if baseName(call.Fun) != "route" {
			return
		}
		if sum, ok := call.Args[0].(*ast.BinaryExpr); !ok {
			l.add("route cluster POST %s%s", prefix, literal(call.Args[0]))
		} else {
			each(cluster, "routes", func(entry *ast.KeyValueExpr) {
				if name := literal(entry.Key); name != "" {
					l.add("route cluster POST %s%s%s", prefix, literal(sum.X), name)
				}
			})
		}
	})
}
