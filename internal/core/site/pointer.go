package site

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/disk"
)

// PointerFile leads from a candidate, or from another repository's git folder, to the campaign.
const PointerFile = "runagent-campaign.json"

// Pointer is the content of [PointerFile].
type Pointer struct {
	Version int `json:"version"`
	// Home may be relative to the pointer's folder.
	Home     string `json:"home"`
	Contract string `json:"contract,omitempty"`
}

// Locate prefers a candidate's pointer to any configuration beneath it, because the candidate
// of the home repository holds a copy of campaign/ that must never be used.
func Locate(dir string) (Pointer, bool) {
	var found Pointer
	for ; ; dir = filepath.Dir(dir) {
		if p, ok := readPointer(dir); ok && p.Contract != "" {
			return p, true
		}
		if found.Home == "" && config.File(dir) != "" {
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

func readPointer(dir string) (p Pointer, ok bool) {
	data, err := os.ReadFile(filepath.Join(dir, PointerFile))
	ok = err == nil && json.Unmarshal(data, &p) == nil && p.Version == 1
	if ok && !filepath.IsAbs(p.Home) {
		p.Home = filepath.Join(dir, p.Home)
	}
	return p, ok
}

// WritePointer lets commands find the campaign from dir. contract is "" outside a candidate.
func WritePointer(dir, home, contract string) error {
	file := filepath.Join(dir, PointerFile)
	data, err := json.Marshal(Pointer{Version: 1, Home: home, Contract: contract})
	if have, _ := os.ReadFile(file); err != nil || bytes.Equal(have, data) {
		return err
	}
	return disk.WriteFile(file, data)
}
