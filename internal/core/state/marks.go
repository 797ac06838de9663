package state

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/remedy"
)

// MarksFor is [FileMarks], folded if they are too many for a record.
func MarksFor(files []evidence.Path, by Caller, from, to evidence.Source) []Mark {
	marks, _ := FoldMarks(FileMarks(files, by, from, to), to)
	return marks
}

// FileMarks starts following the files that differ from the baseline after a change from one source to another.
func FileMarks(files []evidence.Path, by Caller, from, to evidence.Source) (marks []Mark) {
	for _, file := range files {
		after, changed := to.Change(file)
		if !changed {
			continue // Restoring a file to its baseline is always allowed.
		}
		mark := Mark{File: file, By: by, After: after}
		if before, changed := from.Change(file); changed {
			mark.Before = &before
		}
		marks = append(marks, mark)
	}
	return marks
}

// MarksLeft keeps the marks whose change has not been undone. A folder's mark does not say which
// files it stands for, so it errs towards staying.
func MarksLeft(marks []Mark, src evidence.Source) []Mark {
	return slices.DeleteFunc(slices.Clone(marks), func(mark Mark) bool {
		if mark.Files > 0 {
			changes := changesIn(src, mark.File)
			return len(changes) == 0 || digestUndone(changes, nil) == mark.Undone
		}
		state, changed := src.Change(mark.File)
		return !changed || mark.Before != nil && *mark.Before == state
	})
}

// FoldMarks replaces the marks of an author who has too many with a few marks of folders. For each of
// those, members has the marks that it stands for, at the same index.
func FoldMarks(marks []Mark, src evidence.Source) (folded []Mark, members map[int][]Mark) {
	files := map[Caller][]evidence.Path{}
	for _, mark := range marks {
		if mark.Files == 0 {
			files[mark.By] = append(files[mark.By], mark.File)
		}
	}
	groups := map[Caller][]remedy.Group{}
	for by, list := range files {
		if remedy.TooMany(list) {
			groups[by] = remedy.Groups(list)
		}
	}
	members = map[int][]Mark{}
	index := map[Mark]int{}
	for _, mark := range marks {
		folder := Mark{File: folderOf(mark.File, groups[mark.By]), By: mark.By}
		if mark.Files > 0 || groups[mark.By] == nil || folder.File == mark.File {
			folded = append(folded, mark)
			continue
		}
		if _, known := index[folder]; !known {
			index[folder] = len(folded)
			folded = append(folded, folder)
		}
		members[index[folder]] = append(members[index[folder]], mark)
	}
	for folder, i := range index {
		repo, _ := folder.File.Split()
		earlier := map[evidence.Path]*string{}
		for _, mark := range slices.Backward(marks) { // A file's first mark knows it from before them all.
			if in, path := mark.File.Split(); in == repo && mark.By == folder.By {
				earlier[path] = mark.Before
			}
		}
		folded[i].Files = len(members[i])
		folded[i].Undone = digestUndone(changesIn(src, folder.File), earlier)
	}
	return folded, members
}

// folderOf returns the path of the group that holds a file, or else the top folder of its repository.
func folderOf(file evidence.Path, groups []remedy.Group) evidence.Path {
	for _, group := range groups {
		if file == group.Path || strings.HasSuffix(string(group.Path), "/") && strings.HasPrefix(string(file), string(group.Path)) {
			return group.Path
		}
	}
	repo, _ := file.Split()
	return evidence.Path(repo + "/")
}

// changesIn returns the changes beneath a folder, given as REPO/PATH/.
func changesIn(src evidence.Source, folder evidence.Path) []evidence.Change {
	repo, prefix := folder.Split()
	changes := src.Tree(repo).Changes
	first, _ := slices.BinarySearchFunc(changes, prefix, func(c evidence.Change, p evidence.Path) int { return cmp.Compare(c.Path, p) })
	end := first
	for end < len(changes) && strings.HasPrefix(string(changes[end].Path), string(prefix)) {
		end++
	}
	return changes[first:end]
}

// digestUndone is the digest of changes, with some files put back to an earlier state, where nil is the baseline's.
func digestUndone(changes []evidence.Change, earlier map[evidence.Path]*string) string {
	var text []byte
	for _, change := range changes {
		state, marked := earlier[change.Path]
		if !marked {
			state = &change.State
		}
		if state != nil {
			text = fmt.Appendf(text, "%s\x00%s\n", change.Path, *state)
		}
	}
	return evidence.Digest(text)
}

// markedFiles lists what a mark stands for: the files where that is plain, and otherwise its folder.
func markedFiles(mark Mark, src evidence.Source) (files []evidence.Path) {
	if mark.Files == 0 || mark.Undone != digestUndone(nil, nil) {
		return []evidence.Path{mark.File}
	}
	repo, _ := mark.File.Split()
	for _, change := range changesIn(src, mark.File) {
		files = append(files, change.Path.In(repo))
	}
	return files
}
