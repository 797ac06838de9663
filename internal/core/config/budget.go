package config

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"

	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/schema"
)

// BudgetCommand is the command that sets the campaign's budget.
func BudgetCommand(cfg Config, usd string) string {
	if cfg.branch != "" {
		return cfg.EditCommand()
	}
	return remedy.Command("runagent", "budget", usd)
}

// SetBudget writes the campaign's budget_usd into its configuration, and keeps every other byte. It returns the file's
// name from the home repository.
func SetBudget(cfg Config, usd float64) (name string, err error) {
	name, err = filepath.Rel(cfg.home, cfg.file)
	if err != nil || cfg.branch != "" {
		return "", schema.Refuse(schema.Because(schema.InvalidInput, cfg.EditCommand(),
			"the configuration is on the branch %s, which is not checked out: set budget_usd there", cfg.branch))
	}
	path, err := filepath.EvalSymlinks(cfg.file)
	if err != nil {
		return "", err
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	want, _, err := Parse(cfg.home, name, bytes.NewReader(text))
	if err != nil || want.BudgetUSD == usd {
		return name, err
	}
	want.BudgetUSD = usd
	for _, edited := range withBudget(text, strconv.FormatFloat(usd, 'f', -1, 64)) {
		if got, _, err := Parse(cfg.home, name, bytes.NewReader(edited)); err == nil && reflect.DeepEqual(got, want) {
			return name, disk.Rewrite(path, edited)
		}
	}
	return "", schema.Refuse(schema.Because(schema.InvalidInput, cfg.EditCommand(),
		"budget_usd cannot be set in %s without changing more, as when it has an anchor or the file is not UTF-8: set it there", name).About(name))
}

var budgetKey = regexp.MustCompile(`budget_usd["']?\s*:\s*([-+.\w]+)`)

// withBudget lists the edits that may set the campaign's budget. Roles and comments have the same key, so only
// reading each tells which is right.
func withBudget(text []byte, usd string) (edits [][]byte) {
	replace := func(from, to int, with string) {
		edits = append(edits, slices.Concat(text[:from], []byte(with), text[to:]))
	}
	for _, at := range budgetKey.FindAllSubmatchIndex(text, -1) {
		replace(at[2], at[3], usd)
	}
	newline := "\n"
	if bytes.Contains(text, []byte("\r\n")) {
		newline = "\r\n"
	}
	end := len(bytes.TrimRight(text, "\r\n"))
	replace(end, end, newline+"budget_usd: "+usd)
	if brace := bytes.IndexByte(text, '{'); brace >= 0 {
		replace(brace+1, brace+1, fmt.Sprintf(`"budget_usd": %s,`, usd))
	}
	return edits
}
