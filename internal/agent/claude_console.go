package agent

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
)

// readConsoleKey returns the API key that Claude Code keeps after a login to Anthropic's Console, or "".
func readConsoleKey() string {
	data, _ := os.ReadFile(filepath.Join(cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), os.Getenv("HOME")), ".claude.json"))
	var profile struct {
		Key string `json:"primaryApiKey"`
	}
	_ = json.Unmarshal(data, &profile) // Without that login there is no key.
	return profile.Key
}

// withConsoleKey gives a run of Claude Code that has no other way to sign in the key of a Console login,
// as if the role had passed it. key is "" if the spec is unchanged.
func withConsoleKey(s Spec) (_ Spec, key string) {
	if s.Runner != "claude" {
		return s, ""
	}
	config, err := newClaudeConfig(s)
	if _, subscribed := readClaudeLogin(); err != nil || subscribed || claudeHasKey(config.beneath(environ(s))) {
		return s, ""
	}
	if unexported(s, slices.Concat(claudeKeys, claudeClouds)...) != nil { // The role asks for another account's.
		return s, ""
	}
	if key = readConsoleKey(); key != "" {
		s.Env = append(slices.Clone(s.Env), "ANTHROPIC_API_KEY="+key)
	}
	return s, key
}
