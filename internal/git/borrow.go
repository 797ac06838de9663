package git

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Borrow returns r with all its objects and settings, but keeping the objects that it makes in
// the folder store, so that looking adds nothing to the user's. common is r's shared git folder.
func (r Repo) Borrow(common, store string) (Repo, error) {
	info := filepath.Join(store, "objects", "info")
	if err := os.MkdirAll(info, 0o777); err != nil {
		return Repo{}, err
	}
	lender := filepath.Join(common, "objects")
	if strings.Contains(lender, "\n") { // Only git itself reads a quoted line.
		lender = strconv.Quote(lender)
	}
	r.store = store
	return r, os.WriteFile(filepath.Join(info, "alternates"), []byte(lender+"\n"), 0o666)
}
