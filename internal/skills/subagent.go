package skills

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v3"
)

// Subagent is one in its parts, for a CLI that is not given the file.
type Subagent struct {
	Name, Description, Prompt string
	// Matter is all of its front matter.
	Matter json.RawMessage
}

// Subagent reads an item that [Set.AddSubagents] took. None of its texts is empty.
func (item Item) Subagent() (s Subagent, err error) {
	var found [][]byte
	if len(item.files) == 1 {
		found = frontMatter().FindSubmatch(item.files[0].data)
	}
	if found == nil {
		return s, fmt.Errorf("the subagent %s has no front matter", item.From)
	}
	// keepKeys has written each value as JSON, which may hold characters that YAML refuses.
	values := map[string]any{}
	for line := range bytes.Lines(found[1]) {
		key, text, _ := bytes.Cut(line, []byte(": "))
		var value any
		if err := json.Unmarshal(text, &value); err != nil {
			return s, fmt.Errorf("read the %s of the subagent %s: %w", key, item.From, err)
		}
		values[string(key)] = value
	}
	text := func(key string) string {
		value, _ := values[key].(string)
		return cmp.Or(strings.TrimSpace(value), item.Name)
	}
	s.Name, s.Description = text("name"), text("description")
	s.Prompt = cmp.Or(strings.TrimSpace(string(item.files[0].data[len(found[0]):])), s.Description)
	s.Matter, err = json.Marshal(values)
	return s, err
}

// takesNoTasks reports whether it is an agent of OpenCode's that is turned off, or only for a person to choose.
func (item Item) takesNoTasks() bool {
	var matter struct {
		Mode    string
		Disable bool
	}
	s, err := item.Subagent()
	return err == nil && json.Unmarshal(s.Matter, &matter) == nil && (matter.Disable || matter.Mode == "primary")
}

// CodexSubagent is what a run keeps of a subagent in Codex's form. Its other keys are Codex's whole configuration.
type CodexSubagent struct {
	Name         string `toml:"name" yaml:"name,omitempty"`
	Description  string `toml:"description" yaml:"description,omitempty"`
	Instructions string `toml:"developer_instructions" yaml:"-"`
}

// fromCodex turns such a file into Markdown with front matter.
func fromCodex(text []byte) ([]byte, error) {
	var s CodexSubagent
	if toml.Unmarshal(bytes.TrimPrefix(text, []byte("\uFEFF")), &s) != nil || s.Instructions == "" {
		return nil, unusableError("it is not TOML with a description and developer_instructions")
	}
	matter, err := yaml.Marshal(s)
	return fmt.Appendf(nil, "---\n%s---\n%s", matter, s.Instructions), err
}
