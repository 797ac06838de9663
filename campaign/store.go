package campaign

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/ledger"
	"github.com/runagent/runagent/schema"
)

// recordTypes names every kind of record in a contract's or the campaign's stream.
var recordTypes = map[string]reflect.Type{
	"submitted":       reflect.TypeFor[submitted](),
	"amended":         reflect.TypeFor[amended](),
	"accepted":        reflect.TypeFor[accepted](),
	"cancelled":       reflect.TypeFor[cancelled](),
	"held":            reflect.TypeFor[held](),
	"pinned":          reflect.TypeFor[pinned](),
	"rebasing":        reflect.TypeFor[rebasing](),
	"run-started":     reflect.TypeFor[RunStart](),
	"run-ended":       reflect.TypeFor[runEnded](),
	"checkpoint":      reflect.TypeFor[checkpointed](),
	"surprise":        reflect.TypeFor[raised](),
	"decision":        reflect.TypeFor[decided](),
	"evidence":        reflect.TypeFor[Evidence](),
	"verdict":         reflect.TypeFor[Verdict](),
	"landing":         reflect.TypeFor[landing](),
	"landing-dropped": reflect.TypeFor[landingDropped](),
	"linked":          reflect.TypeFor[linked](),
	"closed":          reflect.TypeFor[closed](),
	"offered":         reflect.TypeFor[offered](),
	"promoted":        reflect.TypeFor[promoted](),
}

// stream names a contract's records. Runs without a contract share the campaign's own stream.
func stream(id string) string {
	if id == "" {
		return "campaign"
	}
	return "contracts/" + id
}

// Contracts lists the ids of all contracts, sorted.
func (c *Campaign) Contracts() ([]string, error) { return c.store.Streams("contracts") }

// Size is the length of a contract's records in bytes, which changes with each new record.
func (c *Campaign) Size(id string) int64 {
	info, err := os.Stat(c.store.File(stream(id)))
	if err != nil {
		return -1 // Reading the contract says what is wrong.
	}
	return info.Size()
}

// Sizes returns the [Campaign.Size] of every contract.
func (c *Campaign) Sizes() (map[string]int64, error) {
	ids, err := c.Contracts()
	sizes := make(map[string]int64, len(ids))
	for _, id := range ids {
		sizes[id] = c.Size(id)
	}
	return sizes, err
}

func (c *Campaign) exists(id string) bool {
	_, ok, err := c.store.Last(stream(id))
	return ok || err != nil
}

// State reads one contract's records, and no other's. The id "" gives the runs that have no contract.
func (c *Campaign) State(id string) (*State, error) {
	if id != "" && !validID(id) {
		return nil, schema.Refuse(schema.Because(schema.InvalidInput, "runagent status",
			"%q is not a contract id: give the `id` of a submitted contract, and not its file. An id has letters, digits, dots, - and _", id))
	}
	s, err := c.fold(id)
	if err != nil || s.Records > 0 || id == "" {
		return s, err
	}
	known, err := c.Contracts()
	if err != nil {
		return nil, err
	}
	return nil, schema.Refuse(schema.Because(schema.InvalidInput, "runagent status", "%s (a new one needs `runagent contract submit FILE` first)", unknown("contract", id, known)))
}

func (c *Campaign) fold(id string) (*State, error) {
	records, err := c.store.Read(stream(id))
	if err != nil {
		return nil, c.corrupt(err)
	}
	s, err := foldRecords(id, c.store.File(stream(id)), records)
	if err != nil {
		return nil, c.corrupt(err)
	}
	s.env = new(slices.Sorted(slices.Values(c.Config.Env)))
	return s, nil
}

func foldRecords(id, file string, records []ledger.Record) (*State, error) {
	s := &State{ID: id}
	for i, r := range records {
		data, err := decode(r)
		if err != nil {
			return nil, &ledger.CorruptError{File: file, Line: i + 1, Problem: err.Error()}
		}
		s.take(r, data)
	}
	return s, nil
}

func decode(r ledger.Record) (entry, error) {
	typ, ok := recordTypes[r.Type]
	if !ok {
		return nil, fmt.Errorf("the record type %q is unknown to this version of runagent", r.Type)
	}
	data := reflect.New(typ).Interface().(entry)
	return data, json.Unmarshal(r.Data, data)
}

// corrupt turns damage into a refusal, and passes any other error through.
func (c *Campaign) corrupt(err error) error {
	damage, ok := errors.AsType[*ledger.CorruptError](err)
	if !ok {
		return err
	}
	file, relErr := filepath.Rel(c.Home, damage.File)
	if relErr != nil {
		file = damage.File
	}
	where := file
	if damage.Line > 0 {
		where = fmt.Sprintf("%s:%d", file, damage.Line)
	}
	return schema.Refuse(schema.Because(schema.LedgerCorrupt, "runagent verify-evidence",
		"%s: %s. Restore the file from a backup, or submit the work under a new id", where, damage.Problem).About(file))
}

// prepare makes sure that git ignores the control records before the first is written.
func (c *Campaign) prepare() error {
	if _, err := os.Stat(c.runtime(".gitignore")); err == nil {
		return nil
	}
	return disk.WriteFile(c.runtime(".gitignore"), []byte("*\n"))
}

// locked runs fn under the campaign's lock. No agent or check may work inside fn.
func (c *Campaign) locked(ctx context.Context, fn func() error) error {
	if err := c.prepare(); err != nil {
		return err
	}
	lock, err := disk.Acquire(ctx, c.runtime("lock"))
	if err != nil {
		return err
	}
	defer lock.Release()
	return fn()
}

// update reads the state under the lock, and appends the record that decide returns for it.
func (c *Campaign) update(ctx context.Context, id string, decide func(*State) (entry, error)) error {
	if id != "" && (!validID(id) || !c.exists(id)) {
		_, err := c.State(id) // Refuse before the lock file is made.
		return err
	}
	return c.locked(ctx, func() error {
		s, err := c.State(id)
		if err != nil {
			return err
		}
		data, err := decide(s)
		if errors.Is(err, errUnchanged) {
			return nil
		} else if err != nil {
			return err
		}
		if id != "" && s.Records == 1 { // Its submission may have died before the note.
			if err := c.index(s); err != nil {
				return err
			}
		}
		return c.append(s, data)
	})
}

// append makes a record durable and applies it to s. The caller holds the lock.
func (c *Campaign) append(s *State, data entry) error {
	for name, typ := range recordTypes {
		if typ == reflect.TypeOf(data) {
			r, err := c.store.Append(stream(s.ID), time.Now().UTC(), name, data)
			if err == nil {
				s.take(r, data)
			}
			return c.corrupt(err)
		}
	}
	return fmt.Errorf("%T is not a record", data)
}

// index notes a new contract, unless a whole line of the index does already.
func (c *Campaign) index(s *State) error {
	notes, _ := os.ReadFile(c.store.File("index")) // Append reports an index that cannot be read.
	if _, rest, noted := bytes.Cut(notes, []byte(s.first)); noted && bytes.Contains(rest, []byte("\n")) {
		return nil
	}
	// With the contract's lock file made now, a command that is refused later leaves nothing behind.
	if lock, err := disk.Try(c.custodyLock(s.ID)); err == nil {
		lock.Release()
	}
	_, err := c.store.Append("index", time.Now().UTC(), "indexed", indexed{Contract: s.ID, First: s.first})
	return c.corrupt(err)
}

// Put stores data under its digest, which it returns.
func (c *Campaign) Put(data []byte) (string, error) {
	if err := c.prepare(); err != nil {
		return "", err
	}
	return c.store.Put(data)
}

// Object returns stored data, such as a run's prompt or configuration, proved against its digest.
func (c *Campaign) Object(digest string) ([]byte, error) {
	data, err := c.store.Get(digest)
	return data, c.corrupt(err)
}
