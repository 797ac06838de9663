package supervisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"
)

// identity tells a process from a later one with the same number.
type identity struct {
	pid     int
	started int64
}

type process struct {
	identity
	parent, group int
	zombie        bool
	// exiting says that the kernel is taking it apart. Only Linux tells.
	exiting bool
}

// Alive reports whether a process exists and is no zombie.
func Alive(pid int) bool {
	p, err := inspect(pid)
	return err == nil && !p.zombie
}

// descendants returns the processes below the roots, apart from the roots themselves.
func descendants(all []process, roots map[int]bool) (found []process) {
	children := map[int][]process{}
	for _, p := range all {
		if !roots[p.pid] {
			children[p.parent] = append(children[p.parent], p)
		}
	}
	for pid := range roots {
		found = append(found, children[pid]...)
	}
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].pid]...)
	}
	return found
}

// supervisorLabel returns the label of a process that is a supervisor.
func supervisorLabel(pid int) (label string, ok bool) {
	if args := arguments(pid); len(args) > 1 && isSupervisor(args[0]) {
		return args[1], true
	}
	return "", false
}

// Enclosing returns the labels of the supervisors above this process, nearest first. It goes by
// ancestry, so a process that clears its environment is still known to be inside a command.
func Enclosing() (labels []string) {
	for pid := os.Getppid(); pid > 0; {
		if label, ok := supervisorLabel(pid); ok {
			labels = append(labels, label)
		}
		p, err := inspect(pid)
		if err != nil {
			break
		}
		pid = p.parent
	}
	return labels
}

// Sweep ends what is left of an earlier command with this tag, and returns once it is gone: the
// processes that carry the tag in their environment, and all their descendants.
func Sweep(ctx context.Context, tag string) error {
	if tag == "" {
		return errors.New("sweep: the tag is empty")
	}
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	known := map[identity]bool{}
	for {
		left, err := survivors(tag, known)
		if err != nil || len(left) == 0 {
			return err
		}
		for _, p := range nextVictims(tag, left) {
			_ = syscall.Kill(p.pid, syscall.SIGKILL)
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("wait for process %d to end: %w", left[0].pid, ctx.Err())
		case <-time.After(poll):
		}
	}
}

// AwaitExits waits for the processes that are exiting now. A sweep cannot know those by their tag, as they have no
// environment left. The first process of a sealed command is one once its supervisor is killed, and stays so until
// the rest have ended. They may be anyone's, so none is signalled, and one that is stuck is given up on.
func AwaitExits() {
	const longest = time.Second
	all, _ := processes() // The sweep has reported a failure to list them.
	deadline := time.Now().Add(longest)
	for _, p := range all {
		for p.exiting && Alive(p.pid) && time.Now().Before(deadline) {
			time.Sleep(poll)
		}
	}
}

// Tagged returns the ids of the processes that [Sweep] would end.
func Tagged(tag string) (pids []int) {
	left, _ := survivors(tag, map[identity]bool{})
	for _, p := range left {
		pids = append(pids, p.pid)
	}
	return pids
}

// survivors lists the live processes of a tag. It remembers them in known, because one that
// cleared its environment cannot be recognised again once its parent is dead.
func survivors(tag string, known map[identity]bool) ([]process, error) {
	all, err := processes()
	if err != nil {
		return nil, fmt.Errorf("list processes: %w", err)
	}
	var found []process
	roots := map[int]bool{}
	for _, p := range all {
		if known[p.identity] || carries(p.pid, tag) {
			roots[p.pid] = true
			found = append(found, p)
		}
	}
	found = append(found, descendants(all, roots)...)
	for _, p := range found {
		known[p.identity] = true
	}
	return slices.DeleteFunc(found, func(p process) bool { return p.zombie || p.pid == os.Getpid() }), nil
}

// nextVictims leaves the supervisor for last: while it lives, orphans stay where we can find them.
func nextVictims(tag string, left []process) []process {
	others := slices.DeleteFunc(slices.Clone(left), func(p process) bool {
		_, supervisor := supervisorLabel(p.pid)
		return supervisor && carries(p.pid, tag)
	})
	if len(others) == 0 {
		return left
	}
	return others
}

func carries(pid int, tag string) bool {
	return slices.Contains(environment(pid), TagVariable+"="+tag)
}
