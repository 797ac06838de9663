package board

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/runagent/runagent/promotion"
)

// lineBytes bounds one line of a diff or a log, and lineMarkup is about what surrounds it.
const (
	lineBytes  = 2000
	lineMarkup = 60
)

// diffLine has a Number in the new file, or else 0.
type diffLine struct {
	Kind, Text string
	Number     int
}

type diffFile struct {
	Name           string
	Added, Removed int
	Lines          []diffLine
}

type diff struct {
	Files []*diffFile
	// Changed counts the files that differ, of which Silent differ only in what git leaves out.
	Changed, Silent int
	Cut             bool
}

// parseDiff splits git's patch into files, and keeps about room bytes of it.
func parseDiff(from *promotion.Difference, room int) diff {
	d := diff{Changed: len(from.Files)}
	file, number, inHunk := &diffFile{}, 0, false
	renames := slices.DeleteFunc(slices.Clone(from.Stats), func(stat promotion.FileStat) bool { return stat.RenamedFrom == "" })
	named := len(renames) // Each rename stands for one more file.
	for text := range strings.Lines(from.Patch) {
		text = strings.TrimSuffix(text, "\n")
		if names, ok := strings.CutPrefix(text, "diff --git "); ok {
			if name := fileName(names); name != file.Name { // A file that became a link comes twice.
				if room -= len(name) + lineMarkup; room <= 0 {
					d.Cut = true
					return d
				}
				file = &diffFile{Name: name}
				d.Files = append(d.Files, file)
			}
			inHunk = false
			continue
		}
		line := diffLine{Kind: "note", Text: clip(lineBytes, text)}
		switch {
		case strings.HasPrefix(text, "@@"):
			_, after, _ := strings.Cut(text, "+")
			_, _ = fmt.Sscanf(after, "%d", &number) // git always gives it.
			inHunk = true
		case !inHunk && (strings.HasPrefix(text, "index ") || strings.HasPrefix(text, "--- ") || strings.HasPrefix(text, "+++ ")):
			continue
		case !inHunk && strings.HasPrefix(text, "rename from ") && len(renames) > 0:
			file.Name = fmt.Sprintf("%s → %s", renames[0].RenamedFrom, renames[0].File)
			renames = renames[1:]
		case strings.HasPrefix(text, "-"):
			line.Kind, file.Removed = "removed", file.Removed+1
		case strings.HasPrefix(text, "+"):
			line.Kind, line.Number, number, file.Added = "added", number, number+1, file.Added+1
		case strings.HasPrefix(text, " "):
			line.Kind, line.Number, number = "same", number, number+1
		}
		if room -= len(line.Text) + lineMarkup; room > 0 {
			file.Lines = append(file.Lines, line)
		}
		d.Cut = d.Cut || room <= 0 || len(text) > lineBytes
	}
	if !d.Cut {
		d.Silent = max(d.Changed-len(d.Files)-named, 0)
	}
	return d
}

// fileName reads "a/NAME b/NAME". The two halves are alike, but for a rename, which gets its name later.
func fileName(names string) string {
	name := names[:len(names)/2]
	if plain, err := strconv.Unquote(name); err == nil {
		name = plain
	}
	return strings.TrimPrefix(name, "a/")
}
