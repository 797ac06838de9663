package samples

import (
	"embed"
	"io/fs"
	"strings"
)

//go:embed demo
var demo embed.FS

// Demo returns the files of one of the demo's repositories, "research" or "engine", by path.
func Demo(repo string) (map[string]string, error) {
	files, root := map[string]string{}, "demo/"+repo
	return files, fs.WalkDir(demo, root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := demo.ReadFile(path)
		files[strings.TrimPrefix(path, root+"/")] = string(data)
		return err
	})
}
