package campaign

import (
	"context"
	"os"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/candidate"
	"github.com/runagent/runagent/internal/core/clean"
	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/keys"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/schema"
)

// FilesChanged refuses unless the inputs and the artifacts are as last recorded.
func (c *Campaign) FilesChanged(ctx context.Context, s *State, of Subject) error {
	return candidate.FilesChanged(ctx, c.site, s, of)
}

// InputsChanged refuses unless the inputs are as pinned.
func (c *Campaign) InputsChanged(ctx context.Context, s *State, of Subject) error {
	return candidate.InputsChanged(ctx, c.site, s, of)
}

// FilePath is where an input or artifact lies on disk.
func (c *Campaign) FilePath(s *State, f evidence.File) string {
	return candidate.FilePath(c.site, s, f)
}

// Observe reads the candidate or, when integrated, the canonical checkouts. It writes nothing.
func (c *Campaign) Observe(ctx context.Context, s *State, integrated bool) (*Snapshot, error) {
	return candidate.Observe(ctx, c.site, s, integrated)
}

// Clean removes the worktrees, scratch checkouts and agent sessions of one closed contract or,
// with the id "", of all that have any. Work that has not landed is first saved to a ref, and
// then `teardown` runs. A contract whose work cannot be saved loses nothing and is refused, and the others go on.
// It records nothing, and can be repeated from any point. A dry run writes nothing.
func (c *Campaign) Clean(ctx context.Context, by Caller, id string, dryRun bool) ([]Cleaning, error) {
	return clean.Run(ctx, c.site, by, c.Take, id, dryRun)
}

// ConfigFile returns the configuration file of a home repository, or "" if it has none.
func ConfigFile(home string) string { return config.File(home) }

// NoCheckout words a repository of the forge that [Config.LocalRepo] does not find.
func NoCheckout(forgeRepo string) string { return config.NoCheckout(forgeRepo) }

// KeyDir is the folder for the user's signing key. No run, check or setup can read it.
func KeyDir() (string, error) { return keys.Dir() }

// PublicKey returns, as PEM, the public half of the key that signs this user's bundles. The key is
// made on first use. dir is the working folder, which need not belong to a campaign.
func PublicKey(dir string) ([]byte, error) { return keys.PublicKey(dir) }

// Command joins words into a line that a shell reads back as the same words.
func Command(words ...string) string { return remedy.Command(words...) }

// About returns a reason with the files that it concerns, cut to a bearable number.
func About(reason schema.Reason, files []evidence.Path) schema.Reason {
	return remedy.About(reason, files)
}

// Dir is the campaign's folder.
func (c *Campaign) Dir() string { return c.site.Dir() }

// Invalid words a problem with the configuration, with the line of the key at the given path.
func (c *Campaign) Invalid(at []string, format string, args ...any) schema.Reason {
	return c.site.Invalid(at, format, args...)
}

// CheckRepos refuses unless every repository exists and has a commit.
func (c *Campaign) CheckRepos(ctx context.Context) error { return c.site.CheckRepos(ctx) }

// Folder is where a contract's candidate, scratch checkout and agent sessions are kept:
// under $XDG_STATE_HOME, outside every repository.
func (c *Campaign) Folder(s *State) (string, error) { return c.site.Folder(s) }

// StateDir is the folder beneath which every campaign of this user keeps its candidates.
func StateDir() (string, error) { return site.StateDir() }

// HoldScratch waits for the contract's scratch checkout, which one check uses at a time, and for its
// turn in each repository with `serial_checks`. It brings the evidence in s up to date with the checks that went first.
func (c *Campaign) HoldScratch(ctx context.Context, s *State) (release func(), err error) {
	return c.site.HoldScratch(ctx, s)
}

// Target returns the branch of a repository on which a contract lands, and its tip.
func (c *Campaign) Target(ctx context.Context, s *State, name string) (branch, tip string, err error) {
	return c.site.Target(ctx, s, name)
}

// LogFile is where the output of a run or a check is kept.
func (c *Campaign) LogFile(id string) string { return c.site.LogFile(id) }

// CreateLog opens the log of a run for writing.
func (c *Campaign) CreateLog(id string) (*os.File, error) { return c.site.CreateLog(id) }

// SealLog makes a log durable and returns its digest, or "" if there is no log.
func (c *Campaign) SealLog(id string) (string, error) { return c.site.SealLog(id) }

// LogTail returns at most the last n bytes of a log, or "" if it cannot be read.
func (c *Campaign) LogTail(id string, n int64) string { return c.site.LogTail(id, n) }

// ScratchDir is the folder that holds a contract's scratch checkouts, side by side.
func (c *Campaign) ScratchDir(s *State) (string, error) { return c.site.ScratchDir(s) }

// Keep stores a snapshot's changes, so that a record can cite them.
func (c *Campaign) Keep(snap *Snapshot) (SourceRef, error) { return c.site.Keep(snap) }

// Base returns a stored manifest. The digest "" gives none.
func (c *Campaign) Base(digest string) (evidence.Manifest, error) { return c.site.Base(digest) }

// Source returns a stored source, proved against its binding.
func (c *Campaign) Source(ref SourceRef) (src evidence.Source, err error) { return c.site.Source(ref) }

// Contracts lists the ids of all contracts, sorted.
func (c *Campaign) Contracts() ([]string, error) { return c.site.Contracts() }

// Size is the length of a contract's records in bytes, which changes with each new record.
func (c *Campaign) Size(id string) int64 { return c.site.Size(id) }

// Sizes returns the [Campaign.Size] of every contract.
func (c *Campaign) Sizes() (map[string]int64, error) { return c.site.Sizes() }

// State reads one contract's records, and no other's. The id "" gives the runs that have no contract.
func (c *Campaign) State(id string) (*State, error) { return c.site.State(id) }

// Put stores data under its digest, which it returns.
func (c *Campaign) Put(data []byte) (string, error) { return c.site.Put(data) }

// Object returns stored data, such as a run's prompt or configuration, proved against its digest.
func (c *Campaign) Object(digest string) ([]byte, error) { return c.site.Object(digest) }

// SpendOf adds up the runs.
func SpendOf(runs []*Run) (spend Spend) { return state.SpendOf(runs) }

// ContractOf returns the contract that a run, surprise or log id belongs to, or "".
func ContractOf(id string) string { return state.ContractOf(id) }
