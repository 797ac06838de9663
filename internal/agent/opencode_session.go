package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
)

// Of a session, only OpenCode's export is kept. Its database is not: that can name an account
// whose configuration OpenCode then fetches, and secrets cannot be cut out of its pages.

func openCodeTranscript(id string) string { return "opencode-" + url.PathEscape(id) + ".json" }

// lastSession asks OpenCode for the session of a run that has printed no events. It returns "" if there is none.
func (o openCode) lastSession(s Spec, in invocation) string {
	var sessions []struct{ ID string }
	read := func(r io.Reader) error { return json.NewDecoder(io.LimitReader(r, maxLine)).Decode(&sessions) }
	if o.ask(context.Background(), s, in, read, "session", "list", "--format=json", "--max-count=1") != nil || len(sessions) == 0 {
		return ""
	}
	return sessions[0].ID
}

// keepSession stores a session's transcript in State, redacted. If OpenCode cannot export it, the
// run still stands, and the session cannot be resumed.
func (o openCode) keepSession(s Spec, in invocation, id string) error {
	if err := os.MkdirAll(s.State, 0o700); err != nil {
		return err
	}
	state, err := os.OpenRoot(s.State)
	if err != nil {
		return err
	}
	defer func() { _ = state.Close() }()
	name := openCodeTranscript(id)
	if err := state.RemoveAll(name); err != nil {
		return err
	}
	secrets, err := secretsOf(s, in.secrets...)
	if err != nil {
		return err
	}
	err = swapIn(state, name, func(w io.Writer) error {
		if _, err := os.Lstat(filepath.Join(openCodeData(s), "opencode.db")); err != nil {
			return nil // A command that stands in for OpenCode keeps its sessions by itself.
		}
		return o.ask(context.Background(), s, in, func(r io.Reader) error { return secrets.copy(w, r) }, "export", id)
	})
	if errors.As(err, new(*SetupError)) {
		return nil
	}
	return err
}

// restoreSession puts the session to resume in this run's database.
func (o openCode) restoreSession(ctx context.Context, s Spec, in invocation) error {
	path := filepath.Join(s.Temp, "opencode-session.json")
	empty, err := stageTranscript(s, in.dir, path)
	if err != nil {
		return cannotResume("OpenCode's session %s cannot be read from %s (%v)", s.Resume, s.State, err)
	}
	if empty {
		return nil
	}
	return o.ask(ctx, s, in, func(io.Reader) error { return nil }, "import", path)
}

func stageTranscript(s Spec, start, path string) (empty bool, err error) {
	state, err := os.OpenRoot(s.State)
	if err != nil {
		return false, err
	}
	defer func() { _ = state.Close() }()
	kept, err := openPlain(state, openCodeTranscript(s.Resume), os.O_RDONLY)
	if err != nil {
		return false, err
	}
	defer func() { _ = kept.Close() }()
	if info, err := kept.Stat(); err == nil && info.Size() > maxOpenCodeTranscript {
		return false, fmt.Errorf("it is larger than %d MiB", maxOpenCodeTranscript>>20)
	}
	var t transcriptOfOpenCode
	if err := json.NewDecoder(io.LimitReader(kept, maxOpenCodeTranscript)).Decode(&t); errors.Is(err, io.EOF) {
		return true, nil
	} else if err != nil {
		return false, err
	}
	t.confine(s.Resume, start)
	data, err := json.Marshal(t)
	if err != nil {
		return false, err
	}
	return false, os.WriteFile(path, data, 0o600)
}

const maxOpenCodeTranscript = 64 << 20

// transcriptOfOpenCode is the part of an export that is conversation. It leaves out the session's
// own permissions, workspace and share, which would overrule our configuration.
type transcriptOfOpenCode struct {
	Info struct {
		ID        string `json:"id"`
		Slug      string `json:"slug"`
		ProjectID string `json:"projectID"`
		Directory string `json:"directory"`
		Title     string `json:"title"`
		Version   string `json:"version"`
		Time      struct {
			Created int64 `json:"created"`
			Updated int64 `json:"updated"`
		} `json:"time"`
	} `json:"info"`
	Messages []struct {
		Info  map[string]json.RawMessage `json:"info"` // the keys are OpenCode's to define
		Parts []json.RawMessage          `json:"parts"`
	} `json:"messages"`
}

// confine drops a message's own system prompt and tools, and any order to start a subagent.
func (t *transcriptOfOpenCode) confine(id, start string) {
	t.Info.ID, t.Info.Directory = id, start
	for i, message := range t.Messages {
		delete(message.Info, "system")
		delete(message.Info, "tools")
		if _, ok := message.Info["agent"]; ok {
			message.Info["agent"] = json.RawMessage(`"` + openCodeAgent + `"`)
		}
		t.Messages[i].Parts = slices.DeleteFunc(message.Parts, func(raw json.RawMessage) bool {
			var part map[string]json.RawMessage // A struct would also match "Type", which OpenCode ignores.
			var kind string
			return json.Unmarshal(raw, &part) != nil || json.Unmarshal(part["type"], &kind) != nil || kind == "subtask"
		})
	}
}
