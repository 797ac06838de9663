package testreport

import (
	"fmt"
	"io"
)

// The limits, which docs/checks.md states.
const (
	maxOutput   = 512 << 20 // bytes that a command printed
	maxLine     = 1 << 20   // bytes of a line of those; the rest of it is passed over
	maxXML      = 128 << 20 // bytes of all JUnit files together
	maxFiles    = 20_000    // files and folders in a folder of reports
	maxDepth    = 100       // XML elements inside one another
	maxTests    = 1_000_000 // tests and broken parts
	maxName     = 1000      // bytes; a longer name is shortened
	maxExcerpts = 20        // of failed tests, and as many of broken parts
)

var errTooManyTests = fmt.Errorf("the report has more than the limit of %d tests; split the criterion", maxTests)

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
func Read(source Source) (*Report, error) {
	found := newTally(source.Root)
	var err error
	switch source.Format {
	case Go:
		err = readGo(source.Output, found)
	case Cargo:
		err = readCargo(source.Output, found)
	case JUnit:
		err = readJUnit(source, found)
	default:
		err = fmt.Errorf("%q is not a kind of report; use go, cargo or junit", source.Format)
	}
	if err != nil {
		return nil, err
	}
	if found.count > maxTests {
		return nil, errTooManyTests
	}
	return found.report(), nil
}
