package site

import (
	"bytes"
	"context"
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

// Locate finds the campaign that dir belongs to. It prefers a candidate's pointer to any configuration
// beneath it, because the candidate of the home repository holds a copy of campaign/ that must never be used.
func Locate(dir string) (Pointer, bool) {
	var found Pointer
	var innermost *Site
	for ; ; dir = filepath.Dir(dir) {
		if pointer, ok := readPointer(dir); ok && pointer.Contract != "" {
			return pointer, true
		}
		if found.Home == "" {
			found = campaignOf(dir)
		}
		if innermost == nil && !disk.Gone(filepath.Join(dir, ".git")) {
			innermost = New(dir)
		}
		if dir == filepath.Dir(dir) {
			break
		}
	}
	// A repository may hold a campaign of which no file is left in its folder.
	if found.Home == "" && innermost != nil {
		if innermost.Store.CheckPresent() != nil || innermost.Committed(context.Background()) != nil {
			found.Home = innermost.Home
		}
	}
	return found, found.Home != ""
}

// campaignOf returns the campaign of which dir is the home repository or another repository, if any.
func campaignOf(dir string) Pointer {
	if config.File(dir) != "" {
		return Pointer{Home: dir}
	}
	if pointer, ok := readPointer(filepath.Join(dir, ".git")); ok {
		return pointer
	}
	if c := New(dir); c.hasRuntime() && c.Committed(context.Background()) != nil {
		return Pointer{Home: dir}
	}
	return Pointer{}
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
