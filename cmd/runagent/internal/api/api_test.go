// Package api checks api.txt, the listing of all that runagent promises to keep.
package api

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/runagent/runagent/cmd/runagent/internal/cli"
	"github.com/runagent/runagent/schema"
)

const (
	top        = "../../../.."
	addCommand = "go test ./cmd/runagent/internal/api -add"
	header     = "# What runagent promises to keep. No line may leave. To add what is new: " + addCommand
)

var add = flag.Bool("add", false, "add what is new to api.txt; nothing is removed")

// listing is a set of lines.
type listing map[string]bool

func (l listing) add(format string, args ...any) {
	l[strings.Join(strings.Fields(fmt.Sprintf(format, args...)), " ")] = true
}

func (l listing) without(other listing) string {
	return strings.Join(slices.DeleteFunc(slices.Sorted(maps.Keys(l)), func(line string) bool { return other[line] }), "\n")
}

func TestListing(t *testing.T) {
	now, src := listing{header: true}, readSource(t, os.DirFS(top))
	now.command(cli.Commands())
	now.schemas(t)
	now.goAPI(src)
	now.answers(src)
	now.codes(src)
	now.routes(src)
	for _, kind := range []string{"answer", "command", "exit", "flag", "go", "reason", "route board", "route cluster", "route monitor", "route review", "schema"} {
		if !strings.Contains(now.without(nil), "\n"+kind+" ") {
			t.Fatalf("found no line of the kind %q: has its code moved?", kind)
		}
	}

	promised := listing{}
	data, err := os.ReadFile(top + "/api.txt")
	if err != nil && (!*add || !os.IsNotExist(err)) {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(data)) {
		promised.add("%s", line)
	}
	if gone := promised.without(now); gone != "" {
		t.Errorf("api.txt promises these, and they are gone or changed. Bring them back:\n%s", gone)
	}
	if *add {
		maps.Copy(promised, now)
		if err := os.WriteFile(top+"/api.txt", []byte(promised.without(nil)+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if fresh := now.without(promised); fresh != "" {
		t.Errorf("these are not in api.txt. To promise them for good, run `%s`:\n%s", addCommand, fresh)
	}
}

func (l listing) command(cmd *cobra.Command) {
	l.add("command %s", cmd.CommandPath())
	for _, word := range cmd.ValidArgs {
		l.add("command %s %s", cmd.CommandPath(), word)
	}
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		l.add("flag %s --%s %s", cmd.CommandPath(), f.Name, f.Value.Type())
		if f.Shorthand != "" {
			l.add("flag %s -%s is --%s", cmd.CommandPath(), f.Shorthand, f.Name)
		}
	})
	for _, child := range cmd.Commands() {
		l.command(child)
	}
}

// node is the part of a JSON Schema that names fields and values. A schema of true or false is empty.
type node struct {
	Properties                       map[string]*node
	Defs                             map[string]*node `json:"$defs"`
	Ref                              string           `json:"$ref"`
	Type                             any
	Const                            json.RawMessage
	Enum                             []json.RawMessage
	Items, AdditionalProperties      *node
	If, Then, Else                   *node
	AllOf, AnyOf, OneOf, PrefixItems []*node
}

func (n *node) UnmarshalJSON(data []byte) error {
	type plain node
	if data[0] != '{' {
		return nil
	}
	return json.Unmarshal(data, (*plain)(n))
}

func (l listing) schemas(t *testing.T) {
	for _, name := range schema.Names() {
		var root node
		data, err := schema.JSON(name)
		if err == nil {
			err = json.Unmarshal(data, &root)
		}
		if err != nil {
			t.Fatal(err)
		}
		l.schema("schema "+name+" $", &root, root.Defs)
	}
}

// schema follows references within the file, so that moving a field into $defs changes no line.
func (l listing) schema(at string, n *node, defs map[string]*node) {
	if n == nil {
		return
	}
	if name, local := strings.CutPrefix(n.Ref, "#/$defs/"); local {
		rest := maps.Clone(defs)
		delete(rest, name) // A definition may refer to itself.
		l.schema(at, defs[name], rest)
	} else if n.Ref != "" {
		l.add("%s as %s", at, n.Ref)
	}
	kinds, several := n.Type.([]any)
	if !several && n.Type != nil {
		kinds = []any{n.Type}
	}
	for _, kind := range kinds {
		l.add("%s %s", at, kind)
	}
	for _, value := range append(n.Enum, n.Const) {
		if value != nil {
			l.add("%s = %s", at, value)
		}
	}
	for name, field := range n.Properties {
		if field.Type == nil && field.Ref == "" && field.Enum == nil && field.Const == nil {
			l.add("%s.%s", at, name)
		}
		l.schema(at+"."+name, field, defs)
	}
	l.schema(at+".*", n.AdditionalProperties, defs)
	for _, item := range append(n.PrefixItems, n.Items) {
		l.schema(at+"[]", item, defs)
	}
	for _, branch := range slices.Concat(n.AllOf, n.AnyOf, n.OneOf, []*node{n.Else}) {
		l.schema(at, branch, defs)
	}
	if n.If != nil {
		for _, name := range slices.Sorted(maps.Keys(n.If.Properties)) {
			if value := n.If.Properties[name].Const; value != nil {
				at += fmt.Sprintf("(%s=%s)", name, strings.Trim(string(value), `"`))
			}
		}
	}
	l.schema(at, n.Then, defs)
}
