package evidence

import (
	"errors"
	"slices"
	"strings"

	"github.com/runagent/runagent/internal/secretfile"
)

var errPrivateKey = errors.New("it holds a private key")

// offLimits returns why the clean path p may not be reached, or "". Case is ignored, as some
// file systems ignore it. Unless p is a file, a name such as "credentials" is an ordinary folder.
func offLimits(p string, file bool) string {
	p = strings.ToLower(p)
	if Path(p).within(controlRecords) {
		return "it leads to the control records in " + controlRecords
	}
	switch {
	case slices.Contains(strings.Split(p, "/"), ".git"):
		return "it leads into .git"
	case secretfile.Named(p, file):
		return "it leads to a file that is named like a secret"
	}
	return ""
}
