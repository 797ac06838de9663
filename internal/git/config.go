package git

import (
	"context"
	"os/exec"
	"slices"
	"strings"
)

// setting is one line of git's configuration. The section and name in key are in lower case.
type setting struct{ scope, key, value string }

// settings are in the order in which git reads them, so the last of a key counts.
type settings []setting

func (all settings) get(key string) string {
	for _, s := range slices.Backward(all) {
		if s.key == key {
			return s.value
		}
	}
	return ""
}

// configCommand prepares `git config` without the settings that runagent gives its other calls.
func (r Repo) configCommand(ctx context.Context, args ...string) *exec.Cmd {
	cmd := r.command(ctx)
	cmd.Args = slices.Concat([]string{"git"}, r.location(), []string{"config"}, args)
	return cmd
}

// config returns the user's whole configuration for this repository, includes followed.
func (r Repo) config(ctx context.Context) (all settings, err error) {
	out, err := r.listConfig(ctx)
	for fields := splitNUL(out); len(fields) >= 2; fields = fields[2:] {
		key, value, hasValue := strings.Cut(fields[1], "\n")
		if !hasValue {
			value = "true"
		}
		all = append(all, setting{fields[0], key, value})
	}
	return all, err
}

// listConfig asks git once for as long as the sources of the configuration have the same bytes, and include no others.
func (r Repo) listConfig(ctx context.Context) (string, error) {
	sources := r.configSources()
	if out, known := r.recall([]string{"config", sources}); known {
		return out, nil
	}
	out, err := output(r.configCommand(ctx, "--list", "--show-scope", "-z"), nil)
	if err == nil && sources != "" && !strings.Contains(out, "\x00include") && sources == r.configSources() {
		r.remember([]string{"config", sources}, out)
	}
	return out, err
}

// userSetting returns one key as git reads a value of that kind, such as "bool", or "" if it is not set.
func (r Repo) userSetting(ctx context.Context, kind, key string) (string, error) {
	out, err := output(r.configCommand(ctx, "--type="+kind, "--get", key), nil)
	if saidNo(err) {
		return "", nil
	}
	return strings.TrimSuffix(out, "\n"), err
}
