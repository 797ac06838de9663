// Package machines keeps what a campaign knows of its cluster's machines: which may join, and which have.
// It needs neither Temporal nor a running coordinator.
package machines

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/schema"
)

// State is where a machine stands.
type State string

// The states. A roster has only the last two, or none.
const (
	Joined State = "joined"
	Away   State = "away"
	// Draining is a drained machine that still has a job.
	Draining State = "draining"
	Drained  State = "drained"
	Revoked  State = "revoked"
)

// Roster says which machines may join. A machine proves itself with a key of its own, which it
// enrols on first contact by showing the invitation's admission code.
type Roster struct {
	Version int `json:"version"`
	// Admission changes with each revocation, so that the invitation which the revoked machine holds
	// enrols no new key, under any name. It is "" until the first.
	Admission string           `json:"admission,omitempty"`
	Machines  map[string]Entry `json:"machines"`
}

// Entry is one machine in a roster.
type Entry struct {
	State State `json:"state,omitempty"`
	// Keys are digests. A machine that is set up anew under its old name brings another.
	Keys []string `json:"keys,omitempty"`
}

// maxKeys bounds those of one name. The oldest is dropped.
const maxKeys = 16

// Credential is what a machine shows beside the invitation's token. An older release of runagent shows none.
type Credential struct{ Name, Key, Admission string }

// enrolled reports whether the roster has the credential's key.
func (r Roster) enrolled(who Credential) bool {
	return slices.Contains(r.Machines[who.Name].Keys, evidence.Digest([]byte(who.Key)))
}

// refuse returns why a machine is kept out, or nil.
func (r Roster) refuse(who Credential) error {
	switch {
	case r.Machines[who.Name].State == Revoked:
		return schema.Refuse(schema.Because(schema.NotAuthorized, "runagent cluster machines --help",
			"the machine %s is revoked: to let it in again, resume it on the coordinator, and give it the present invitation", who.Name))
	case r.enrolled(who) || subtle.ConstantTimeCompare([]byte(who.Admission), []byte(r.Admission)) == 1:
		return nil
	}
	return schema.Refuse(schema.Because(schema.NotAuthorized, "runagent cluster join --help",
		"this invitation admits no new machine, since one that held it was revoked: get the present one from `runagent cluster invite` on the coordinator"))
}

// StateOf is [Revoked] for any machine that is kept out, and otherwise [Joined] or [Drained].
func (r Roster) StateOf(who Credential) State {
	if r.refuse(who) != nil {
		return Revoked
	}
	return cmp.Or(r.Machines[who.Name].State, Joined)
}

// Store is a campaign's roster on disk, beside the signing key, where no run can read or write.
// It is safe for concurrent use, also beside other processes.
type Store struct {
	file string

	// mu guards the roster as last read, and the file that it came from.
	mu     sync.Mutex
	roster Roster
	read   fs.FileInfo
}

// Open returns the campaign's store. It makes no file.
func Open(c *campaign.Campaign) (*Store, error) {
	dir, err := campaign.KeyDir()
	return &Store{file: filepath.Join(dir, "cluster-"+evidence.Digest([]byte(c.Home))[:8]+"-machines.json")}, err
}

// Read returns the roster as it is now, which the caller must not change.
func (s *Store) Read() (Roster, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, err := os.Stat(s.file)
	if err == nil && s.read != nil && os.SameFile(now, s.read) && now.ModTime().Equal(s.read.ModTime()) && now.Size() == s.read.Size() {
		return s.roster, nil
	}
	roster, err := s.load()
	if err == nil {
		s.roster, s.read = roster, now
	}
	return roster, err
}

func (s *Store) load() (Roster, error) {
	var r Roster
	data, err := os.ReadFile(s.file)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Roster{Version: 1, Machines: map[string]Entry{}}, nil
	case err != nil:
		return r, fmt.Errorf("read the roster of machines: %w", err)
	case json.Unmarshal(data, &r) != nil || r.Version != 1 || r.Machines == nil:
		return r, schema.Refuse(schema.Because(schema.InvalidInput, "runagent cluster invite --new",
			"%s is damaged, so no machine is let in: make a new invitation, and give it to every machine", s.file).About(s.file))
	}
	return r, nil
}

// update changes the roster under its lock. change gets the error of reading it, and may pass over that.
func (s *Store) update(ctx context.Context, change func(r *Roster, unread error) error) error {
	if err := os.MkdirAll(filepath.Dir(s.file), 0o700); err != nil {
		return err
	}
	lock, err := disk.Acquire(ctx, s.file+".lock")
	if err != nil {
		return err
	}
	defer lock.Release()
	r, unread := s.load()
	if err := change(&r, unread); err != nil {
		return err
	}
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return disk.WritePrivate(s.file, data)
}

// Admit refuses a machine that is kept out, and enrols one that is new.
func (s *Store) Admit(ctx context.Context, who Credential) error {
	r, err := s.Read()
	if err == nil {
		err = r.refuse(who)
	}
	if err != nil || who.Name == "" || r.enrolled(who) {
		return err
	}
	return s.update(ctx, func(r *Roster, unread error) error {
		if unread != nil {
			return unread
		} else if err := r.refuse(who); err != nil || r.enrolled(who) {
			return err
		}
		entry := r.Machines[who.Name]
		entry.Keys = append(entry.Keys[max(len(entry.Keys)+1-maxKeys, 0):], evidence.Digest([]byte(who.Key)))
		r.Machines[who.Name] = entry
		return nil
	})
}

// Set drains or revokes a machine, or with [Joined] undoes either. A revoked machine's keys are gone for good.
func (s *Store) Set(ctx context.Context, name string, state State) error {
	return s.update(ctx, func(r *Roster, unread error) error {
		entry := r.Machines[name]
		switch {
		case unread != nil:
			return unread
		case state == Joined:
			entry.State = ""
		case entry.State == Revoked: // Draining must not let it back in.
		case state == Revoked:
			entry = Entry{State: Revoked}
			r.Admission = rand.Text()
		default:
			entry.State = state
		}
		r.Machines[name] = entry
		return nil
	})
}

// Mend replaces a damaged roster with one that admits no holder of an earlier invitation.
func (s *Store) Mend(ctx context.Context) error {
	return s.update(ctx, func(r *Roster, unread error) error {
		if _, damaged := errors.AsType[schema.Refusal](unread); !damaged {
			return unread
		}
		*r = Roster{Version: 1, Admission: rand.Text(), Machines: map[string]Entry{}}
		return nil
	})
}
