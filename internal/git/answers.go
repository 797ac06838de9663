package git

import (
	"context"
	"slices"
	"strings"
	"sync"
)

// answers remembers what git said about objects, which never change. It is emptied when it is full.
var answers struct {
	sync.Mutex
	said map[string]string
	size int
}

const roomForAnswers = 1 << 20

// about is line for a query whose answer depends on the named objects alone. It is asked once if
// they are all given by id.
func (r Repo) about(ctx context.Context, objects []string, args ...string) (string, error) {
	if slices.ContainsFunc(objects, func(name string) bool { return !isObjectID(name) }) {
		return r.line(ctx, args...)
	}
	if out, known := r.recall(args); known {
		return out, nil
	}
	out, err := r.line(ctx, args...)
	if err == nil {
		r.remember(args, out)
	}
	return out, err
}

func (r Repo) question(args []string) string {
	return strings.Join(append([]string{r.Dir, r.GitDir}, args...), "\x00")
}

func (r Repo) recall(args []string) (out string, known bool) {
	answers.Lock()
	defer answers.Unlock()
	out, known = answers.said[r.question(args)]
	return out, known
}

func (r Repo) remember(args []string, out string) {
	key := r.question(args)
	size := len(key) + len(out)
	if size > roomForAnswers {
		return
	}
	answers.Lock()
	defer answers.Unlock()
	if answers.size += size; answers.said == nil || answers.size > roomForAnswers {
		answers.said, answers.size = map[string]string{}, size
	}
	answers.said[key] = out
}
