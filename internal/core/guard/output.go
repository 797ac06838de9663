package guard

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/schema"
)

// largestOutput is more than any file that runagent writes for a user, so a larger one is not read.
const largestOutput = 512 << 20

// Output is a kind of file that runagent writes where the user says.
type Output struct {
	// Name is what messages call it.
	Name string
	// Recognize reports whether content is an earlier file of this kind.
	Recognize func(content []byte) bool
	// Next is a command that writes it to a free place.
	Next string
}

// Admit refuses a file that must never be written: a device, the configuration or a record of the
// campaign in home, or anything in keyDir.
func (o Output) Admit(file, home, keyDir string) error {
	info, err := os.Lstat(file)
	exists := err == nil
	place := disk.Physical(file)
	var why string
	switch {
	case file == "" || file == "-" || strings.HasSuffix(file, "/") || exists && !info.Mode().IsRegular():
		why = "it must name a regular file"
	case !exists && !errors.Is(err, fs.ErrNotExist):
		why = errors.Unwrap(err).Error()
	case disk.LiesIn(place, disk.Physical(filepath.Join(home, "campaign", "runtime"))):
		why = "it is among the control records"
	case keyDir != "" && filepath.Dir(place) == disk.Physical(keyDir):
		why = "it is in the signing key's folder"
	case place == disk.Physical(config.File(home)),
		filepath.Dir(place) == disk.Physical(filepath.Join(home, "campaign")) && config.IsFileName(filepath.Base(place)):
		why = "it is the campaign's configuration"
	default:
		return nil
	}
	return o.Refuse(file, why)
}

// Refuse says why the output cannot be written to file.
func (o Output) Refuse(file, why string) error {
	reason := schema.Because(schema.InvalidInput, o.Next, "the %s cannot be written to %q: %s", o.Name, file, why)
	return schema.Refuse(reason.About(file))
}

// MayReplace reports whether a file that [Output.Admit] accepts is new, empty or an earlier output of this kind.
func (o Output) MayReplace(file string) bool {
	if info, err := os.Lstat(file); err != nil || info.Size() > largestOutput {
		return disk.Gone(file)
	}
	content, err := os.ReadFile(file)
	return err == nil && (len(content) == 0 || o.Recognize(content))
}
