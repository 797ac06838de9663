package campaign

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/runagent/runagent/internal/disk"
)

// pointerFile leads from a candidate, or from another repository's git folder, to the campaign.
const pointerFile = "runagent-campaign.json"

type pointer struct {
	Version int `json:"version"`
	// Home may be relative to the pointer's folder.
	Home     string `json:"home"`
	Contract string `json:"contract,omitempty"`
}

// locate prefers a candidate's pointer to any configuration beneath it, because the candidate
// of the home repository holds a copy of campaign/ that must never be used.
func locate(dir string) (pointer, bool) {
	var found pointer
	for ; ; dir = filepath.Dir(dir) {
		if p, ok := readPointer(dir); ok && p.Contract != "" {
			return p, true
		}
		if found.Home == "" && ConfigFile(dir) != "" {
			found.Home = dir
		}
		if p, ok := readPointer(filepath.Join(dir, ".git")); ok && found.Home == "" {
			found = p
		}
		if dir == filepath.Dir(dir) {
			return found, found.Home != ""
		}
	}
}

func readPointer(dir string) (p pointer, ok bool) {
	data, err := os.ReadFile(filepath.Join(dir, pointerFile))
	ok = err == nil && json.Unmarshal(data, &p) == nil && p.Version == 1
	if ok && !filepath.IsAbs(p.Home) {
		p.Home = filepath.Join(dir, p.Home)
	}
	return p, ok
}

func writePointer(dir, home, contract string) error {
	file := filepath.Join(dir, pointerFile)
	data, err := json.Marshal(pointer{Version: 1, Home: home, Contract: contract})
	if have, _ := os.ReadFile(file); err != nil || bytes.Equal(have, data) {
		return err
	}
	return disk.WriteFile(file, data)
}
