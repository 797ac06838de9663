package testreport

import (
	"errors"
	"io"
)

// Source is where a command left its report.
type Source struct {
	Format Format
	// Output is all that the command printed, and Path the file or folder that [Variable] named.
	Output io.Reader
	Path   string
	// Root is the checkout in which it ran.
	Root string
}

// Read returns the report, which may have no tests. An error says, for a person, why there is no usable one.
func Read(Source) (*Report, error) { return nil, errors.New("no reader knows this format") }

// Silent returns those of an earlier report's broken parts of which r shows no test that passed, where
// the format lets one tell.
func (r *Report) Silent(broken []string) []string { return broken }
