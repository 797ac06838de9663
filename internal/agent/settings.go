package agent

import (
	"bytes"
	"encoding/json"
)

// settings is a CLI's own configuration. Its keys are the CLI's to define, so it has no struct.
type settings map[string]any

// parseSettings returns a copy that the caller may change.
func parseSettings(raw json.RawMessage) (settings, error) {
	var s settings
	if len(raw) > 0 {
		d := json.NewDecoder(bytes.NewReader(raw))
		d.UseNumber()
		if !json.Valid(raw) || d.Decode(&s) != nil {
			return nil, misconfigured("settings must be an object of the CLI's own configuration keys")
		}
	}
	if s == nil {
		s = settings{}
	}
	return s, nil
}

// table returns the object under a key, or an empty one.
func (s settings) table(key string) settings {
	if inner, ok := s[key].(map[string]any); ok {
		return inner
	}
	return settings{}
}

// overlay changes base so that over wins, table by table, and returns it.
func overlay(base, over map[string]any) map[string]any {
	for key, value := range over {
		if table, ok := value.(map[string]any); ok {
			value = overlay(settings(base).table(key), table)
		}
		base[key] = value
	}
	return base
}
