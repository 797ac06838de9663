package git

import (
	"context"
	"fmt"
	"strings"

	"github.com/kballard/go-shellquote"
)

// conflict is a path that a merge could not settle, with what each side has there.
type conflict struct {
	path         string
	ours, theirs treeEntry
}

// parseConflicts reads the entries of `git merge-tree`, which come in the order of their paths.
func parseConflicts(entries []string) (conflicts []conflict) {
	for _, line := range entries {
		about, path, _ := strings.Cut(line, "\t")
		fields := strings.Fields(about)
		if len(fields) != 3 {
			continue
		}
		if len(conflicts) == 0 || conflicts[len(conflicts)-1].path != path {
			conflicts = append(conflicts, conflict{path: path})
		}
		switch last := &conflicts[len(conflicts)-1]; fields[2] {
		case "2":
			last.ours = treeEntry{fields[0], fields[1]}
		case "3":
			last.theirs = treeEntry{fields[0], fields[1]}
		}
	}
	return conflicts
}

// markConflicts returns the merged tree with a note in place of each conflict that git left without
// markers. Git keeps one side of those, which would otherwise pass for somebody's choice.
// label begins the names of both sides.
func (r Repo) markConflicts(ctx context.Context, tree, label string, conflicts []conflict) (string, error) {
	index, err := r.newTempIndex(r.Dir)
	if err != nil {
		return "", err
	}
	defer index.remove()
	merged, err := index.load(ctx, tree, r.treeEntries)
	if err != nil {
		return "", err
	}
	// Where the sides have things of different kinds, git moves one to PATH~LABEL. Its note covers both.
	suffix := "~" + strings.ReplaceAll(label, "/", "_")
	contested := map[string]bool{}
	for _, each := range conflicts {
		if place, _, moved := strings.Cut(each.path, suffix); moved {
			contested[place] = true
		}
	}
	var notes []string
	for _, each := range conflicts {
		result := merged[each.path]
		if result.id == "" || result.mode == modeGitlink || contested[each.path] {
			continue
		}
		if result.id != each.ours.id && result.id != each.theirs.id {
			if content, err := r.line(ctx, "cat-file", "blob", result.id); err != nil {
				return "", err
			} else if strings.Contains(content, ">>>>>>> "+label) {
				continue
			}
		}
		place, _, _ := strings.Cut(each.path, suffix)
		blob, err := index.run(ctx, strings.NewReader(each.note(place)), "hash-object", "-w", "--no-filters", "--stdin")
		if err != nil {
			return "", err
		}
		notes = append(notes, modeFile+" "+blob+"\t"+each.path)
	}
	if len(notes) == 0 {
		return tree, nil
	}
	if _, err := index.run(ctx, joinNUL(notes), "update-index", "-z", "--index-info"); err != nil {
		return "", err
	}
	return index.run(ctx, nil, "write-tree", "--missing-ok")
}

// note is the text that stands in for the conflict about place.
func (c conflict) note(place string) string {
	return fmt.Sprintf(`<<<<<<< ours: the work
%s
=======
%s
>>>>>>> theirs: the target branch
Both sides changed %q, and git cannot merge them line by line.
Run one of the two commands at the top of this repository, or replace this note with what belongs here.
`, c.offer("the work", c.ours, place), c.offer("the target branch", c.theirs, place), place)
}

// offer says what one side has, and gives a command that takes it. The command writes nothing in
// git's own folders, which a confined run could not.
func (c conflict) offer(side string, entry treeEntry, place string) string {
	note, file := shellquote.Join("./"+c.path), shellquote.Join("./"+place)
	if entry.id == "" && place != c.path {
		return fmt.Sprintf("The version of %s is in place. To keep it:\n  rm %s", side, note)
	} else if entry.id == "" {
		return fmt.Sprintf("In %s this file is deleted, or has another name. To remove it:\n  rm %s", side, note)
	}
	// The note goes only once the object is known to be there.
	command := fmt.Sprintf("git cat-file -e %s && rm %s && ", entry.id, note)
	if place != c.path {
		command += "rm -r " + file + " && "
	}
	kind := "a file"
	write := shellquote.Join("git", "cat-file", "--filters", "--path="+place, entry.id) + " > " + file
	switch entry.mode {
	case modeExecutable:
		kind = "an executable file"
		write += " && chmod +x " + file
	case modeSymlink:
		kind = "a symlink"
		write = fmt.Sprintf(`ln -s -- "$(git cat-file blob %s)" %s`, entry.id, file)
	}
	return fmt.Sprintf("In %s this is %s. To take it:\n  %s", side, kind, command+write)
}
