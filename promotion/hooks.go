package promotion

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/queue"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/setup"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/excerpt"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/internal/message"
	"github.com/runagent/runagent/internal/project"
	"github.com/runagent/runagent/internal/sandbox"
	"github.com/runagent/runagent/schema"
)

// messageFile is where commit-msg finds the message, from the top of a checkout.
const messageFile = ".git/COMMIT_EDITMSG"

// runHooks stages a draft in a scratch checkout and runs the hooks there. It records each result as
// evidence about the candidate, refuses at the first that does not pass, and returns the message as they left it.
func (p *promoter) runHooks(ctx context.Context, d draft, hooks git.Hooks, text string, result *campaign.Snapshot, repos []campaign.Landing) (string, error) {
	name := d.landing.Repo
	place := &scratch{c: p.c, s: p.s, snap: result, origins: p.origins(repos), note: p.note}
	from := place.origins[name]
	from.staged = d.tree
	from.hooks = hooks.AlsoDefines(hookScripts(hooks, p.c.Config.Repos[name].Dir())...)
	if from.branch = d.landing.Branch; p.publisher != nil {
		from.branch = p.s.PullBranch
	}
	place.origins[name] = from
	var err error
	if place.in, err = checkSandbox(ctx, p.c, p.s); err != nil {
		return "", err
	}
	release, err := p.c.HoldScratch(ctx, p.s)
	if err != nil {
		return "", err
	}
	defer release()
	k := &checker{c: p.c, s: p.s, snap: p.snap, req: p.Request, tentative: p.place != nil && !state.Requeued(p.s)}
	defer k.dropUncitedLogs()
	if err := k.begin(ctx); err != nil {
		return "", err
	}
	err = place.use(ctx, func(ctx context.Context, setup schema.Refusal) error {
		if setup != nil {
			return setup
		}
		root, err := os.OpenRoot(place.dirs[name]) // Setup could have left links that lead out.
		if err != nil {
			return err
		}
		defer func() { _ = root.Close() }()
		if err := installHooks(root, hooks, text); err != nil {
			return fmt.Errorf("put the hooks of %s in the scratch checkout: %w", name, err)
		}
		for _, hook := range hooks.Runnable {
			if err := k.runHook(ctx, place, name, hook, p.tipMoved()); err != nil {
				return err
			} else if result := k.results[len(k.results)-1]; !result.Passed {
				return p.sendBack(result)
			}
		}
		text = cmp.Or(editedMessage(root), text)
		return nil
	})
	if _, refused := errors.AsType[schema.Refusal](err); refused && k.tentative {
		err = fmt.Errorf("%w: %w", queue.ErrAwaitsTurn, err)
	}
	return message.WithTrailers(text, d.work), err
}

// sendBack leads from a hook's refusal to the worker, or to the rebase that comes first,
// and shows the end of what the hook printed.
func (p *promoter) sendBack(result campaign.Evidence) error {
	reason := result.Failure()
	if reason.Message += " (see " + reason.Next + ")"; len(result.Altered) == 0 {
		reason.Message += ":\n" + excerpt.Of(p.c.LogTail(result.Log, logWindow))
	}
	s, err := p.c.State(p.Contract)
	if err != nil {
		return err
	}
	if step := s.Next(p.c.Config, nil, time.Now()); step != nil && step.Action == campaign.ToRebase {
		reason = remedy.Rebase(p.Contract).For(reason)
	} else if step != nil && step.Action == campaign.ToWork {
		reason.Next = step.Reason.Next
	}
	return schema.Refuse(reason)
}

// hookScripts lists the scripts that the hooks start, as the user's checkout in dir has them.
func hookScripts(hooks git.Hooks, dir string) []string {
	var commands []string
	for _, hook := range hooks.Runnable {
		file := hook.Args[len(hook.Args)-1]
		text, _ := os.ReadFile(hooks.Installed[filepath.Clean(file)]) // One that is tracked is followed by its name.
		commands = append(commands, "sh "+file, string(text))
	}
	// A Makefile also says how to build the work, which may need it to change.
	return slices.DeleteFunc(project.Scripts(strings.Join(commands, "\n"), dir), project.IsRecipe)
}

// runHook runs one hook and records the result. Staging another tree counts as an edit.
func (k *checker) runHook(ctx context.Context, place *scratch, name string, hook git.Hook, tipMoved bool) error {
	args := hook.Args
	if hook.Name == git.CommitMsg {
		args = append(slices.Clone(args), messageFile)
	}
	if policy := sandbox.PolicyOf(place.in); policy.Sealed() && filepath.IsAbs(args[0]) {
		policy.Seal.Read = append(policy.Seal.Read, filepath.Dir(args[0]))
	}
	criterion := campaign.Criterion{ID: name + ":" + hook.Name, Repo: name, Run: campaign.Command(args...)}
	k.announce(criterion)
	run, err := place.run(ctx, criterion, k.nextLog())
	if err != nil {
		return err
	}
	e := run.Result
	e.Hook = true
	e.TipMoved = tipMoved && hook.Name != git.CommitMsg
	tree := place.origins[name].staged
	var staged strings.Builder
	exit, _, err := setup.Shell(ctx, site.Of(k.c), place.in, place.dirs[name], "git diff-index --cached --name-only -z "+tree+" 2> /dev/null", &staged)
	if err != nil {
		return err
	}
	e.Exit = cmp.Or(e.Exit, exit)
	for path := range strings.FieldsFuncSeq(staged.String(), func(r rune) bool { return r == 0 }) {
		e.Altered = append(e.Altered, evidence.Path(path).In(name))
	}
	slices.Sort(e.Altered)
	if e.Altered = slices.Compact(e.Altered); len(e.Altered) > 0 {
		if err := place.logEdits(ctx, name, tree, k.s.NextLog()); err != nil {
			return err
		}
	}
	return k.record(ctx, e)
}

// logEdits adds to a hook's log what it changed, so that the worker can do the same.
func (p *scratch) logEdits(ctx context.Context, name, tree, logID string) error {
	log, err := os.OpenFile(p.c.LogFile(logID), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, _, err = setup.Shell(ctx, site.Of(p.c), p.in, p.dirs[name], "echo 'runagent: the hook made these edits:'; git --no-pager diff --no-ext-diff --no-color "+tree, log)
	return errors.Join(err, log.Close())
}

// restoreHooks undoes, on disk, what the work did to the files that define the hooks, so that no
// change is judged by hooks of its own making. It returns those files; the index still has the work's.
func (p *scratch) restoreHooks(ctx context.Context, checkout git.Repo, name string, from origin) (restored []string, err error) {
	if from.staged == "" {
		return nil, nil
	}
	restored = slices.DeleteFunc(evidence.Strings(from.changed), func(path string) bool { return !from.hooks.Defines(path) })
	if len(restored)+len(from.hooks.Executable) == 0 {
		return nil, nil
	}
	root, err := os.OpenRoot(p.dirs[name])
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	for _, path := range restored { // They are sorted, so a link goes before anything beneath it is looked for.
		if err := root.RemoveAll(path); err != nil {
			return nil, err
		}
	}
	if err := checkout.ExportFiles(ctx, from.commit, p.dirs[name], restored); err != nil {
		return nil, err
	}
	for _, path := range from.hooks.Executable {
		if err := root.Chmod(path, 0o755); err != nil {
			return nil, err
		}
	}
	restored = append(restored, from.hooks.Executable...)
	p.files[name], err = evidence.Hash(ctx, p.dirs[name], append(p.files[name].Paths(), evidence.Paths(restored)...))
	return restored, err
}

// installHooks writes the message, and the user's own hooks over any that setup installed.
func installHooks(root *os.Root, hooks git.Hooks, text string) error {
	put := func(path string, data []byte, mode os.FileMode) error {
		return errors.Join(root.MkdirAll(filepath.Dir(path), 0o755), root.RemoveAll(path), root.WriteFile(path, data, mode))
	}
	for path, source := range hooks.Installed {
		info, err := os.Stat(source)
		if err != nil {
			return err
		}
		data, err := os.ReadFile(source)
		if err != nil {
			return err
		}
		if err := put(path, data, info.Mode().Perm()); err != nil {
			return err
		}
	}
	for path, target := range hooks.Linked {
		if err := errors.Join(root.MkdirAll(filepath.Dir(path), 0o755), root.RemoveAll(path), root.Symlink(target, path)); err != nil {
			return err
		}
	}
	return put(messageFile, []byte(text), 0o644)
}

// editedMessage returns the message as commit-msg left it, which may have added a line, or "" if it is gone.
func editedMessage(root *os.Root) string {
	const longest = 1 << 20
	if info, err := root.Lstat(messageFile); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := root.Open(messageFile)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	data, _ := io.ReadAll(io.LimitReader(file, longest))
	return message.Printable(string(data))
}
