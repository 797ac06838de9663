package roles

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/schema"
)

// maxInstructions bounds the text of a prompt and of every use of an include.
const maxInstructions = 1 << 20

//go:embed prompts/*.md
var prompts embed.FS

var include = regexp.MustCompile(`\{file:([^{}\n]*)\}`)

// DefaultPrompt returns the built-in standing prompt of a kind, or "" for an unknown one.
func DefaultPrompt(kind Kind) string {
	text, _ := prompts.ReadFile("prompts/" + string(kind) + ".md")
	return string(text)
}

// Instructions returns a role's standing prompt with its {file:PATH} includes
// expanded. file and every include are relative to dir, the campaign folder; an
// empty file gives [DefaultPrompt]. files lists each file read, once, joined to dir.
//
// It refuses a cycle, a missing file, more than 1 MiB in all, and a path that
// leads outside dir's parent or to .git, control records or a secret.
func Instructions(dir, file string, kind Kind) (text string, files []string, err error) {
	if file == "" {
		return DefaultPrompt(kind), nil, nil
	}
	e := expander{dir: dir, texts: map[string]string{}}
	if err := e.expand(file, nil, place{}); err != nil {
		return "", nil, err
	}
	return e.out.String(), e.files, nil
}

// A place is where a file was named. The zero place is the role's prompt key.
type place struct {
	file string
	line int
}

type expander struct {
	dir   string
	texts map[string]string // by path, so that each file is read once
	files []string
	size  int
	out   strings.Builder
}

// expand writes out one file. chain holds the files that are being expanded around it.
func (e *expander) expand(name string, chain []string, from place) error {
	path := filepath.Join(e.dir, name)
	if filepath.IsAbs(name) {
		return from.refuse(name, name, "is an absolute path; make it relative to the campaign folder")
	}
	if slices.Contains(chain, path) {
		return from.refuse(name, path, "includes itself; remove one include of the cycle")
	}
	text, err := e.read(name, path, from)
	if err != nil {
		return err
	}
	if e.size += len(text); e.size > maxInstructions {
		return from.refuse(name, path, errTooLarge.Error())
	}
	here := place{path, 1}
	done := 0
	for _, match := range include.FindAllStringSubmatchIndex(text, -1) {
		before := text[done:match[0]]
		e.out.WriteString(before)
		here.line += strings.Count(before, "\n")
		if err := e.expand(strings.TrimSpace(text[match[2]:match[3]]), append(chain, path), here); err != nil {
			return err
		}
		done = match[1]
	}
	e.out.WriteString(text[done:])
	return nil
}

func (e *expander) read(name, path string, from place) (string, error) {
	if text, ok := e.texts[path]; ok {
		return text, nil
	}
	if err := e.allow(name); err != nil {
		if why := objection(err); why != "" {
			if target, err := os.Readlink(e.dir); err == nil {
				why += fmt.Sprintf(". The folder campaign is a symlink to %q: a prompt must really lie in the home repository", target)
			}
			return "", from.refuse(name, path, why)
		}
		return "", fmt.Errorf("read prompt: %w", err)
	}
	f, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("read prompt: %w", err)
	}
	defer func() { _ = f.Close() }()
	text, err := schema.Text(path, f)
	if err != nil {
		return "", err
	}
	e.texts[path] = text
	e.files = append(e.files, path)
	return text, nil
}

var errTooLarge = errors.New("takes the prompt past the limit of 1 MiB; include less")

// allow applies the rules for artifacts, since a prompt is kept and is sent to a model.
func (e *expander) allow(name string) error {
	dir, err := filepath.Abs(e.dir)
	if err != nil {
		return err
	}
	home := filepath.Dir(dir)
	path := filepath.Join(filepath.Base(dir), name)
	if err := evidence.CheckArtifactPath(home, path); err != nil {
		return err
	}
	info, err := os.Stat(filepath.Join(home, path))
	if err != nil {
		return err
	}
	if info.Size() > maxInstructions {
		return errTooLarge
	}
	_, err = evidence.ReadArtifact(context.Background(), home, path, nil) // for a key or a pipe under a harmless name
	return err
}

// objection words an error that the prompt's author can put right, and is "" for any other.
func objection(err error) string {
	if refusal, ok := errors.AsType[schema.Refusal](err); ok {
		why := refusal[0].Message
		if _, cause, found := strings.Cut(why, "artifact or input: "); found {
			why = cause
		}
		return fmt.Sprintf("is not allowed (%s); name an ordinary file in the home repository", why)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR), errors.Is(err, syscall.ENAMETOOLONG):
		return "does not exist; create it, or correct the path, which is relative to the campaign folder"
	case errors.Is(err, fs.ErrPermission):
		return "cannot be read; correct its permissions"
	case errors.Is(err, errTooLarge):
		return err.Error()
	}
	return ""
}

func (p place) refuse(name, path, why string) error {
	const next = "runagent schema campaign"
	if p.file == "" {
		return schema.Refuse(schema.Because(schema.InvalidInput, next,
			"%s:1: the prompt %.200q %s", inline(path), name, why).About(path))
	}
	return schema.Refuse(schema.Because(schema.InvalidInput, next,
		"%s:%d: the include %.200q %s", inline(p.file), p.line, name, why).About(p.file))
}
