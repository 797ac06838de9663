// Package findings ties what a reviewer says to lines of the work, and finds those lines again after the work has changed.
package findings

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/edits"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/lazy"
	"github.com/runagent/runagent/schema"
)

// The most findings of one verdict, and the most bytes of one finding's text.
const (
	mostFindings = 50
	maxTextBytes = 2000
)

var spelling = lazy.Regexp(`(?s)^("(?:[^"\\]|\\.)*"|.+?): ?(-?\d+):(.*)$`)

func invalid(format string, args ...any) schema.Reason {
	return schema.Because(schema.InvalidInput, "runagent verdict --help", format, args...)
}

// Parse reads findings that are spelled PATH:LINE:TEXT, and drops repeats. A PATH may be in double quotes,
// as one with colons must be. Each File is otherwise as it was typed.
func Parse(typed []string) (all []state.Finding, err error) {
	if len(typed) > mostFindings {
		return nil, schema.Refuse(invalid("a verdict takes at most %d findings, and this has %d: give those that matter most", mostFindings, len(typed)))
	}
	var reasons []schema.Reason
	for _, text := range typed {
		parts := spelling().FindStringSubmatch(strings.TrimSpace(text))
		if parts == nil {
			reasons = append(reasons, invalid("the finding %.100q is not PATH:LINE:TEXT, as in \"src/round.go:12:This rounds up.\"", text))
			continue
		}
		if plain, err := strconv.Unquote(parts[1]); err == nil && parts[1][0] == '"' {
			parts[1] = plain
		}
		line, err := strconv.Atoi(parts[2])
		finding := state.Finding{File: evidence.Path(parts[1]), Line: line, Text: strings.TrimSpace(parts[3])}
		switch {
		case err != nil || line < 1:
			reasons = append(reasons, invalid("%.200q has no line %.30s: lines count from 1", finding.File, parts[2]))
		case finding.Text == "" || len(finding.Text) > maxTextBytes:
			reasons = append(reasons, invalid("the finding on line %d of %.200q needs some text, of at most %d bytes", line, finding.File, maxTextBytes))
		case !slices.Contains(all, finding):
			all = append(all, finding)
		}
	}
	return all, schema.Refuse(reasons...)
}

// Anchor names each parsed finding's file as REPO/PATH, and stores that file. dir is the reviewer's working folder.
// It stores nothing unless all of them are about lines of the work.
func Anchor(ctx context.Context, work edits.Work, dir string, parsed []state.Finding) (all []state.Finding, err error) {
	var found schema.Findings
	contents := map[string]string{}
	for _, finding := range parsed {
		if finding.File, err = resolve(ctx, work, dir, string(finding.File)); err == nil {
			err = anchor(ctx, work, &finding, contents)
		}
		found.Take(err)
		all = append(all, finding)
	}
	if err := found.Err(); err != nil {
		return nil, err
	}
	for _, content := range contents {
		if _, err := work.Site.Put([]byte(content)); err != nil {
			return nil, fmt.Errorf("store the file of a finding: %w", err)
		}
	}
	return all, nil
}

// anchor checks a finding's line, and adds its file to contents, by digest.
func anchor(ctx context.Context, work edits.Work, finding *state.Finding, contents map[string]string) error {
	content, err := work.Now(finding.File)
	if finding.Deleted = !work.Has(finding.File); finding.Deleted {
		content, err = work.Before(ctx, finding.File)
	}
	unread, isUnread := errors.AsType[edits.Unread](err)
	switch lines := len(edits.Lines(content)); {
	case isUnread && unread != edits.TooLarge && finding.Line > 1:
		return schema.Refuse(invalid("%s has no lines, as %v: give line 1", finding.File, unread))
	case isUnread:
		return nil
	case err != nil:
		return fmt.Errorf("read %s: %w", finding.File, err)
	case finding.Line > max(lines, 1):
		return schema.Refuse(invalid("%s has no line %d: give one from 1 to %d", finding.File, finding.Line, max(lines, 1)))
	}
	finding.Content = evidence.Digest([]byte(content))
	contents[finding.Content] = content
	return nil
}

// resolve reads a path as REPO/PATH, else from the working folder, else from the top of the one repository that has it.
func resolve(ctx context.Context, work edits.Work, dir, typed string) (evidence.Path, error) {
	var readings [][]evidence.Path // The first of which any file exists counts.
	absolute := filepath.Clean(typed)
	if filepath.IsAbs(typed) {
		readings = append(readings, within(work.Snap.Dirs, absolute))
	} else {
		name := evidence.Path(path.Clean(typed))
		var fromTops []evidence.Path
		checkouts := map[string]string{}
		for _, repo := range slices.Sorted(maps.Keys(work.Snap.Dirs)) {
			fromTops = append(fromTops, name.In(repo))
			if checkout, err := work.Site.Checkout(ctx, repo); err == nil {
				checkouts[repo] = checkout.Dir
			}
		}
		if !strings.HasPrefix(typed, "./") {
			readings = append(readings, []evidence.Path{name})
		}
		if dir != "" { // A person's folder in their own checkout stands for the same one in the candidate.
			absolute = filepath.Join(disk.Physical(dir), typed)
			readings = append(readings, within(work.Snap.Dirs, absolute), within(checkouts, absolute))
		}
		readings = append(readings, fromTops)
	}
	for _, files := range readings {
		var existing []evidence.Path
		for _, file := range files {
			if exists(ctx, work, file) {
				existing = append(existing, file)
			}
		}
		if len(existing) == 1 {
			return existing[0], nil
		} else if len(existing) > 1 {
			return "", schema.Refuse(invalid("more than one repository has %q: write %s", typed, strings.Join(evidence.Strings(existing), " or ")))
		}
	}
	what := "is no file of the work or of its baseline"
	if !filepath.IsLocal(typed) && len(within(work.Snap.Dirs, absolute)) == 0 {
		what = "lies outside the work under review"
	}
	return "", schema.Refuse(schema.Because(schema.InvalidInput, work.Snap.Command("diff", work.State.ID),
		"%.200q %s: give a finding's file as REPO/PATH, where REPO is %s", typed, what, strings.Join(slices.Sorted(maps.Keys(work.Snap.Dirs)), " or ")))
}

// within spells an absolute path as REPO/PATH for each of the folders that holds it. The file itself may be a link.
func within(dirs map[string]string, absolute string) (files []evidence.Path) {
	absolute = filepath.Join(disk.Physical(filepath.Dir(absolute)), filepath.Base(absolute))
	for _, repo := range slices.Sorted(maps.Keys(dirs)) {
		if rest, err := filepath.Rel(disk.Physical(dirs[repo]), absolute); err == nil && filepath.IsLocal(rest) {
			files = append(files, evidence.Path(rest).In(repo))
		}
	}
	return files
}

// exists reports whether the work has a file, or has deleted it. A fault in reading it is left for anchor to meet.
func exists(ctx context.Context, work edits.Work, file evidence.Path) bool {
	if work.Has(file) {
		return true
	}
	if repo, name := file.Split(); evidence.Match(work.Snap.Source.Tree(repo).Exclude, name) {
		return false
	}
	_, err := work.Before(ctx, file)
	return !errors.Is(err, fs.ErrNotExist)
}
