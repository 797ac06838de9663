package git

import (
	"os"
	"path/filepath"
)

// Borrow returns r with all its objects and settings, but keeping the objects that it makes in
// the folder store, so that looking adds nothing to the user's. common is r's shared git folder.
func (r Repo) Borrow(common, store string) (Repo, error) {
	info := filepath.Join(store, "objects", "info")
	if err := os.MkdirAll(info, 0o777); err != nil {
		return Repo{}, err
	}
	r.store = store
	return r, os.WriteFile(filepath.Join(info, "alternates"), []byte(filepath.Join(common, "objects")+"\n"), 0o666)
}
