package skills

import (
	"encoding/json"
	"fmt"
	"path/filepath"
)

// Bundle is all the skills and subagents of one run.
type Bundle struct {
	Skills, Subagents []Item
	// LeftOut has a line for each of the baseline's that could not be taken, with the reason.
	LeftOut []string
}

// packed is a bundle as another machine is sent it.
type packed struct {
	Skills    []packedItem `json:"skills"`
	Subagents []packedItem `json:"subagents"`
	LeftOut   []string     `json:"left_out"`
}

type packedItem struct {
	Name  string       `json:"name"`
	From  string       `json:"from"`
	Files []packedFile `json:"files"`
}

type packedFile struct {
	Path       []byte `json:"path"` // It need not be UTF-8.
	Executable bool   `json:"executable"`
	Data       []byte `json:"data"`
}

// Pack returns the bundle as one text, files and all. That of an empty one is "".
func (b Bundle) Pack() (string, error) {
	if len(b.Skills)+len(b.Subagents)+len(b.LeftOut) == 0 {
		return "", nil
	}
	data, err := json.Marshal(packed{packItems(b.Skills), packItems(b.Subagents), b.LeftOut})
	return string(data), err
}

func packItems(items []Item) (list []packedItem) {
	for _, item := range items {
		p := packedItem{Name: item.Name, From: item.From}
		for _, f := range item.files {
			p.Files = append(p.Files, packedFile{[]byte(f.path), f.executable, f.data})
		}
		list = append(list, p)
	}
	return list
}

// Unpack undoes [Bundle.Pack]. The digests are those of the files that arrived.
func Unpack(text string) (b Bundle, err error) {
	if text == "" {
		return b, nil
	}
	var p packed
	if err := json.Unmarshal([]byte(text), &p); err != nil {
		return b, fmt.Errorf("read the skills and subagents that were sent: %w", err)
	}
	b.LeftOut = p.LeftOut
	if b.Skills, err = unpackItems(p.Skills); err == nil {
		b.Subagents, err = unpackItems(p.Subagents)
	}
	return b, err
}

func unpackItems(list []packedItem) (items []Item, err error) {
	for _, p := range list {
		var files []file
		for _, f := range p.Files {
			if !filepath.IsLocal(string(f.Path)) {
				return nil, fmt.Errorf("%s was sent with the file %q, which is outside its folder", p.From, f.Path)
			}
			files = append(files, file{string(f.Path), f.Executable, f.Data})
		}
		items = append(items, newItem(p.Name, p.From, files))
	}
	return items, nil
}
