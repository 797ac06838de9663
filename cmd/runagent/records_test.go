package main

import (
	"bytes"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/tidwall/gjson"

	"github.com/runagent/runagent/schema"
)

// everyRecord makes the real binary write each type of record.
const everyRecord = `
campaign
agent pilot 'runagent contract submit "$WORK/fix.yaml"' 'runagent checkpoint --summary Proposed.'
exec runagent plan 'Round halves to even'
exec runagent contract accept fix
exec runagent tell fix 'Keep it short.'
exec runagent launch --role worker --contract fix
exec runagent contract amend ../fix.yaml
exec runagent surprise raise --contract fix --summary 'The corpus disagrees.'
exec runagent surprise resolve fix.s1 --decision 'The corpus is wrong.'

# A failed run leaves reasons and a violation; a person's edit and a deletion leave marks.
agent architect 'echo more >> README.md' 'echo "{\"type\":\"error\",\"message\":\"busy\",\"retry_at\":\"2030-01-01T00:00:00Z\"}"'
refused agent-error,no-checkpoint,scope-violation launch --role architect --contract fix
worktrees fix
cp ../engine/README.md $ENGINE/README.md
rm $ENGINE/design/plan.md
exec runagent checkpoint --contract fix --summary Restored. --next Review. --artifact verify/corpus.csv
exec git commit -q --allow-empty -m later
exec runagent rebase fix
agent worker 'runagent checkpoint --summary Done.'
exec runagent launch --role worker --contract fix --resume
exec runagent check fix
exec runagent launch --role reviewer --contract fix

# The first promotion is killed after its intent is recorded, so the second drops that.
crash '*/engine\ *--ff-only*' true
! exec runagent promote fix
exec runagent promote fix

# Integrated work needs no candidate.
exec runagent contract submit ../merged.yaml
exec runagent contract accept merged
cp ../merged.yaml ../engine/README.md
exec runagent checkpoint --contract merged --integrated --summary Merged.
exec runagent launch --role reviewer --contract merged --integrated
exec runagent promote merged --integrated

# Approved work that conflicts with the tip goes to the back of drive's queue.
exec git -C ../engine commit -qam Merged
exec sh -c 'runagent contract submit ../late.yaml && runagent contract accept late && runagent rebase late'
exec sh -c 'echo tip > ../engine/src/round.txt && git -C ../engine commit -qam Tip'
agent worker 'echo late > src/round.txt' 'runagent checkpoint --summary Done.'
exec runagent drive

exec runagent contract submit ../spare.yaml
exec runagent contract accept spare
exec runagent rebase spare
worktrees spare
cp ../spare.yaml $ENGINE/stray
! exec runagent drive
exec runagent contract budget spare 5
exec runagent contract cancel spare
exec runagent revert late
validate-records

-- merged.yaml --
{id: merged, goal: Merge by hand., write: {engine: [README.md]}, criteria: [{id: clear, text: It is clear.}]}
-- late.yaml --
{id: late, goal: Come late., write: {engine: [src]}, criteria: [{id: late, text: It is late., fails_before: true, run: grep -q late src/round.txt}]}
-- spare.yaml --
{id: spare, goal: Nothing., write: {}, criteria: [{id: none, text: Nothing changed.}]}
`

func TestWrittenRecordsFollowTheirSchemas(t *testing.T) {
	file := filepath.Join(t.TempDir(), "records.txtar")
	if err := os.WriteFile(file, []byte(everyRecord), 0o644); err != nil {
		t.Fatal(err)
	}
	commands := maps.Clone(scriptCommands)
	commands["validate-records"] = validateRecords
	testscript.Run(t, testscript.Params{
		Files: []string{file}, Cmds: commands, RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, cleanEnv(env.WorkDir)...)
			return writeHome(env.WorkDir)
		},
	})
}

func validateRecords(ts *testscript.TestScript, _ bool, _ []string) {
	seen := map[string]bool{}
	validate := func(name string, data []byte) {
		if err := schema.Validate(name, data); err != nil {
			ts.Fatalf("%v\n%s", err, data)
		}
		// A schema that took anything would pass the test above.
		if schema.Validate(name, bytes.Replace(data, []byte("{"), []byte(`{"stray":1,`), 1)) == nil {
			ts.Fatalf("the schema %s accepts an unknown key", name)
		}
		seen[name] = true
	}
	eachFile(ts, "ledger", func(data []byte) {
		for line := range bytes.Lines(data) {
			validate("record", line)
			typ := gjson.GetBytes(line, "type").String()
			seen["type "+typ] = true
			stray := strings.Replace(string(line), gjson.GetBytes(line, "data").Raw, `{"stray":1}`, 1)
			if schema.Validate("record", []byte(stray)) == nil {
				ts.Fatalf("the schema accepts any data in a record of type %s", typ)
			}
		}
	})
	eachFile(ts, "heads", func(data []byte) { validate("head", data) })
	eachFile(ts, "objects", func(data []byte) {
		switch {
		case !gjson.ValidBytes(data): // A prompt or a manifest.
		case gjson.GetBytes(data, "agent").Exists():
			validate("configuration", data)
		default:
			validate("source", data)
		}
	})
	// These need a forge, and its tests hold them against the schema.
	for _, typ := range []string{"offered", "feedback", "replied", "merged", "linked", "closed"} {
		seen["type "+typ] = true
	}
	want := []string{"head", "source", "configuration"}
	for _, typ := range published("record").Get("properties.type.enum").Array() {
		want = append(want, "type "+typ.String())
	}
	if missing := slices.DeleteFunc(want, func(name string) bool { return seen[name] }); len(missing) > 0 {
		ts.Fatalf("never written: %s", strings.Join(missing, ", "))
	}
}

func eachFile(ts *testscript.TestScript, folder string, visit func([]byte)) {
	ts.Check(filepath.WalkDir(ts.MkAbs("campaign/runtime/"+folder), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			visit([]byte(ts.ReadFile(path)))
		}
		return err
	}))
}

func published(name string) gjson.Result {
	text, _ := schema.JSON(name) // An unknown name has no keys, which every caller notices.
	return gjson.ParseBytes(text)
}

// TestSchemasHaveEveryGoField covers the fields that no transcript happens to fill. It reads the
// source, because most of the types are not exported.
func TestSchemasHaveEveryGoField(t *testing.T) {
	code := readDeclarations(t, "internal/core/state", "internal/core/config", "evidence", "launch", "schema", "internal/agent", "internal/ledger")
	code.records["indexed"] = "state.IndexedRecord"
	var listed []string
	for _, typ := range published("record").Get("properties.type.enum").Array() {
		listed = append(listed, typ.String())
	}
	slices.Sort(listed)
	if want := slices.Sorted(maps.Keys(code.records)); !slices.Equal(listed, want) {
		t.Errorf("the schema has the types %v, and the code has %v", listed, want)
	}
	for typ, name := range code.records {
		code.compare(t, name, "record", published("record").Get("$defs."+typ))
	}
	code.compare(t, "ledger.Record", "record", published("record"))
	code.compare(t, "ledger.head", "head", published("head"))
	code.compare(t, "evidence.Source", "source", published("source"))
	code.compare(t, "launch.effective", "configuration", published("configuration"))
	code.compare(t, "agent.description", "configuration", published("configuration").Get("$defs.agent"))
}

func TestReviewSchemasHaveEveryGoField(t *testing.T) {
	code := readDeclarations(t, "cmd/runagent/internal/review", "cmd/runagent/internal/review/policy")
	if listed := published("review-record").Get("properties.type.enum.#").Int(); int(listed) != len(code.records) {
		t.Errorf("the schema has %d types, and the code has %v", listed, code.records)
	}
	for typ, name := range code.records {
		code.compare(t, name, "review-record", published("review-record").Get("$defs."+typ))
	}
}

// declarations holds types by "package.Name", and that name for each type of record.
type declarations struct {
	types   map[string]ast.Expr
	records map[string]string
}

func readDeclarations(t *testing.T, folders ...string) declarations {
	t.Helper()
	code := declarations{map[string]ast.Expr{}, map[string]string{}}
	for _, folder := range folders {
		paths, _ := filepath.Glob(filepath.Join("../..", folder, "*.go"))
		for _, path := range slices.DeleteFunc(paths, func(p string) bool { return strings.HasSuffix(p, "_test.go") }) {
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
			if err != nil {
				t.Fatal(err)
			}
			ast.Inspect(file, func(n ast.Node) bool { return code.note(file.Name.Name, n) })
		}
	}
	return code
}

func (code declarations) note(pkg string, n ast.Node) (descend bool) {
	switch n := n.(type) {
	case *ast.FuncDecl:
		return false
	case *ast.TypeSpec:
		code.types[pkg+"."+n.Name.Name] = n.Type
	case *ast.ValueSpec:
		if n.Names[0].Name != "recordTypes" && n.Names[0].Name != "Journal" {
			return false
		}
		for _, element := range n.Values[0].(*ast.CompositeLit).Elts {
			pair := element.(*ast.KeyValueExpr) // "name": reflect.TypeFor[T]()
			name, _ := strconv.Unquote(pair.Key.(*ast.BasicLit).Value)
			code.records[name] = typeName(pkg, pair.Value.(*ast.CallExpr).Fun.(*ast.IndexExpr).Index)
		}
	}
	return true
}

// typeName returns the named type inside any pointers, slices and maps.
func typeName(pkg string, e ast.Expr) string {
	switch e := e.(type) {
	case *ast.Ident:
		return pkg + "." + e.Name
	case *ast.SelectorExpr:
		return typeName(e.X.(*ast.Ident).Name, e.Sel)
	case *ast.StarExpr:
		return typeName(pkg, e.X)
	case *ast.ArrayType:
		return typeName(pkg, e.Elt)
	case *ast.MapType:
		return typeName(pkg, e.Value)
	}
	return ""
}

// fields returns the type of each of a struct's JSON keys, and nil for any other type.
func (code declarations) fields(name string) map[string]string {
	pkg, _, _ := strings.Cut(name, ".")
	declared, ok := code.types[name]
	if !ok {
		return nil
	}
	structure, ok := declared.(*ast.StructType)
	if !ok {
		return code.fields(typeName(pkg, declared))
	}
	fields := map[string]string{}
	for _, field := range structure.Fields.List {
		key := ""
		if field.Tag != nil {
			key, _, _ = strings.Cut(reflect.StructTag(strings.Trim(field.Tag.Value, "`")).Get("json"), ",")
		}
		switch typ := typeName(pkg, field.Type); {
		case key == "-":
		case key != "":
			fields[key] = typ
		case field.Names == nil:
			maps.Copy(fields, code.fields(typ))
		case field.Names[0].IsExported():
			fields[field.Names[0].Name] = typ
		}
	}
	return fields
}

// compare wants a struct, and every struct inside it, to have just the keys that node describes.
func (code declarations) compare(t *testing.T, name, file string, node gjson.Result) {
	t.Helper()
	fields := code.fields(name)
	if fields == nil {
		t.Errorf("%s is not a struct", name)
	}
	file, properties := propertiesOf(file, node)
	for key, typ := range fields {
		if properties[key].Get("description").String() == "" {
			t.Errorf("the schema %s does not describe the field %s of %s", file, key, name)
		} else if code.fields(typ) != nil {
			code.compare(t, typ, file, properties[key])
		}
	}
	for key := range properties {
		if _, ok := fields[key]; !ok && key != "$schema" {
			t.Errorf("the schema %s has the key %s, which %s lacks", file, key, name)
		}
	}
}

// propertiesOf looks through references, lists and maps to an object, and says which schema has it.
func propertiesOf(file string, node gjson.Result) (string, map[string]gjson.Result) {
	ref := node.Get("$ref").String()
	if def, ok := strings.CutPrefix(ref, "#/$defs/"); ok {
		return propertiesOf(file, published(file).Get("$defs."+def))
	}
	if other, ok := strings.CutSuffix(ref, ".schema.json"); ok {
		return propertiesOf(other, published(other))
	}
	for _, key := range []string{"items", "additionalProperties", "anyOf.0"} {
		if inner := node.Get(key); inner.IsObject() {
			return propertiesOf(file, inner)
		}
	}
	return file, node.Get("properties").Map()
}
