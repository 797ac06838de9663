package site

import (
	"os"

	"github.com/runagent/runagent/internal/disk"
)

func (c *Site) troubleFile(run string) string { return c.Runtime("trouble", run) }

// ReportTrouble notes how a live run's provider is failing, or with "" that it has answered since.
func (c *Site) ReportTrouble(run, trouble string) error {
	return disk.WriteFile(c.troubleFile(run), []byte(trouble))
}

// ReportedTrouble returns what a live run has last reported of its provider, or "".
func (c *Site) ReportedTrouble(run string) string {
	trouble, _ := os.ReadFile(c.troubleFile(run)) // Most runs report none.
	return string(trouble)
}

// ForgetReports removes the cost and the trouble that a run has reported, if any.
func (c *Site) ForgetReports(run string) {
	_ = os.Remove(c.costFile(run))
	_ = os.Remove(c.troubleFile(run))
}
