package project

import (
	"encoding/json"
	"iter"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// LinkedPrograms returns a test for the files that a package beneath dir declares as its programs. An
// install links those only if they exist, and no manifest changes when one appears. files are all of dir's.
func LinkedPrograms(dir string, files iter.Seq[string]) func(file string) bool {
	var places []string
	for file := range files {
		if path.Base(file) != "package.json" || path.Dir(file) == "." || strings.Contains(file, "node_modules/") {
			continue
		}
		var manifest struct {
			Bin         json.RawMessage
			Directories struct{ Bin string }
		}
		var single string
		var byName map[string]string
		// A manifest that cannot be read fails the install itself.
		if info, err := os.Lstat(filepath.Join(dir, file)); err == nil && info.Mode().IsRegular() {
			text, _ := os.ReadFile(filepath.Join(dir, file))
			_ = json.Unmarshal(text, &manifest)
			_ = json.Unmarshal(manifest.Bin, &single)
			_ = json.Unmarshal(manifest.Bin, &byName)
		}
		for _, program := range append(slices.Collect(maps.Values(byName)), single, manifest.Directories.Bin) {
			if program != "" {
				places = append(places, path.Join(path.Dir(file), program))
			}
		}
	}
	return func(file string) bool {
		return slices.ContainsFunc(places, func(place string) bool { return file == place || strings.HasPrefix(file, place+"/") })
	}
}
