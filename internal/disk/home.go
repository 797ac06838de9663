package disk

import (
	"os"
	"path/filepath"
	"strings"
)

// ExpandHome reads a leading ~ as a shell would have.
func ExpandHome(path string) string {
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		return filepath.Join(home, path[1:])
	}
	return path
}
