package schema

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

func TestEverySchemaCompiles(t *testing.T) {
	if names := Names(); !slices.Contains(names, "campaign") || !slices.Contains(names, "contract") {
		t.Fatalf("got %v", names)
	}
	for _, name := range Names() {
		if _, err := compile(name); err != nil {
			t.Error(err)
		}
	}
}

func TestEveryKeyIsDescribed(t *testing.T) {
	type object struct {
		Description string
		Properties  map[string]object
		Defs        map[string]object `json:"$defs"`
	}
	var walk func(o object)
	walk = func(o object) {
		for key, property := range o.Properties {
			if property.Description == "" {
				t.Errorf("%s has no description", key)
			}
			walk(property)
		}
		for _, def := range o.Defs {
			walk(def)
		}
	}
	for _, name := range []string{"campaign", "contract"} {
		var root object
		data, _ := JSON(name)
		if err := json.Unmarshal(data, &root); err != nil {
			t.Fatal(err)
		}
		walk(root)
	}
}

func TestUnknownSchema(t *testing.T) {
	_, err := JSON("contrct")
	if r := Reasons(err); len(r) != 1 || r[0].Code != InvalidInput || r[0].Next != "runagent schema contract" || !strings.Contains(r[0].Message, "campaign") {
		t.Errorf("got %+v", r)
	}
	if Validate("nothing", []byte("{}")) == nil {
		t.Error("validated against no schema")
	}
}

func TestValidate(t *testing.T) {
	const good = `{"$schema":"x","version":1,"repos":{"a":{"path":".","setup":"make","copy":["x"]}},"check_timeout":"1d1.5h","roles":{}}`
	if err := Validate("campaign", []byte(good)); err != nil {
		t.Error(err)
	}
	for _, bad := range []string{"", "{}", good + good, head, strings.Replace(good, ":1,", ":1e99999999,", 1), strings.Replace(good, "make", "\xff", 1)} {
		if r := Reasons(Validate("campaign", []byte(bad))); len(r) == 0 || r[0].Code != InvalidInput || len(r[0].Paths) != 0 {
			t.Errorf("%q: got %+v", bad, r)
		}
	}
}

func TestNearest(t *testing.T) {
	known := []string{"id", "env", "kind", "model", "timeout", "repos", "roles"}
	for word, want := range map[string]string{
		"modl": "model", "KIND": "kind", "knid": "kind", "environment": "", "envs": "env", "time": "timeout",
		"repo": "repos", "role": "roles", "xy": "", "": "", "banana": "",
	} {
		if got := Nearest(word, known); got != want {
			t.Errorf("Nearest(%q) = %q, want %q", word, got, want)
		}
	}
}
