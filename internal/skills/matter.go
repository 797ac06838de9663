package skills

import (
	"encoding/json"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/runagent/runagent/internal/lazy"
)

// skillKeys are the keys of a skill's front matter that a run gets. Others could add hooks, servers or
// permissions, or choose another model than the role's.
var skillKeys = strings.Fields("name description when_to_use argument-hint arguments disable-model-invocation user-invocable")

var frontMatter = lazy.Regexp(`(?s)\A\x{FEFF}?\s*---[ \t]*\r?\n(.*?\n)??---[ \t]*(?:\r?\n|\z)`)

// keepKeys writes a file's front matter anew, with the given keys alone, and with name if it has none.
func keepKeys(text []byte, name string, keys []string) ([]byte, error) {
	found := frontMatter().FindSubmatch(text)
	if found == nil {
		return nil, unusableError("it does not start with front matter: add the lines ---, description: TEXT and ---")
	}
	values := map[string]any{}
	if yaml.Unmarshal(found[1], &values) != nil {
		// The CLIs also read what is not quite YAML, such as a description with a colon in it.
		values = map[string]any{}
		key := ""
		for line := range strings.Lines(string(found[1])) {
			if item, listed := strings.CutPrefix(strings.TrimSpace(line), "- "); listed {
				items, _ := values[key].([]string)
				values[key] = append(items, item)
			} else if name, value, ok := strings.Cut(line, ":"); ok {
				key, values[name] = name, strings.TrimSpace(value)
			}
		}
	}
	kept := []byte("---\n")
	for _, key := range keys {
		value := values[key]
		if key == "name" && value == nil {
			value = name
		}
		if value == nil {
			continue
		}
		line, err := json.Marshal(value)
		if err != nil {
			return nil, unusableError("its " + key + " is neither text nor a list")
		}
		kept = fmt.Appendf(kept, "%s: %s\n", key, line)
	}
	return append(append(kept, "---\n"...), text[len(found[0]):]...), nil
}
