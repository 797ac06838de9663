package state

import (
	"fmt"

	"github.com/runagent/runagent/evidence"
)

// Finding is what a verdict says about one line.
type Finding struct {
	// File is REPO/PATH, and Line counts from 1.
	File evidence.Path `json:"file"`
	Line int           `json:"line"`
	Text string        `json:"text"`
	// Deleted says that the work had deleted the file, so Line is one of the baseline's.
	Deleted bool `json:"deleted,omitempty"`
	// Content is the digest of the stored file in which Line counts. The line is found again by comparing with that.
	Content string `json:"content,omitempty"`
}

// String spells the finding as REPO/PATH:LINE: TEXT.
func (f Finding) String() string { return fmt.Sprintf("%s:%d: %s", f.File, f.Line, f.Text) }
