package site

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/zeebo/blake3"

	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/testreport"
)

// LogFile is where the output of a run or a check is kept.
func (c *Site) LogFile(id string) string { return c.Runtime("logs", id+".log") }

// numberedLog matches the log of a run, or of a check on the work or the baseline.
// The others hold only the last output of their kind.
var numberedLog = regexp.MustCompile(`(^|\.)[rcb][0-9]+$`)

// CreateLog opens a new log for writing. Records that were restored from a backup give out ids a
// second time, so an earlier log of a run or a check is set aside.
func (c *Site) CreateLog(id string) (*os.File, error) {
	if err := os.MkdirAll(c.Runtime("logs"), 0o755); err != nil {
		return nil, fmt.Errorf("create the log %s: %w", id, err)
	}
	if info, err := os.Lstat(c.LogFile(id)); err == nil && info.Size() > 0 && numberedLog.MatchString(id) {
		if err := c.Guard.SetAside(c.LogFile(id), "an earlier log "+id+", which no record cites,"); err != nil {
			return nil, err
		}
	}
	return os.Create(c.LogFile(id))
}

// SealLog makes a log durable and returns its digest, or "" if there is no log.
func (c *Site) SealLog(id string) (string, error) {
	for _, path := range []string{c.LogFile(id), filepath.Dir(c.LogFile(id))} {
		f, err := os.Open(path)
		if errors.Is(err, fs.ErrNotExist) {
			return "", nil
		} else if err != nil {
			return "", err
		}
		if err := errors.Join(f.Sync(), f.Close()); err != nil {
			return "", fmt.Errorf("sync the log %s: %w", id, err)
		}
	}
	return c.LogDigest(id)
}

// LogDigest hashes a log as it is now.
func (c *Site) LogDigest(id string) (string, error) {
	f, err := os.Open(c.LogFile(id))
	if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }()
	hash := blake3.New()
	_, err = io.Copy(hash, f)
	return hex.EncodeToString(hash.Sum(nil)), err
}

// FailureOutput returns the end of a failed check's log, for whoever is to mend it.
// Once Go's events are read as a report they are left out, as the log ends with what they say of each failure.
func (c *Site) FailureOutput(e state.Evidence) string {
	const shown, searched = 3000, 1 << 20
	if e.Tests == nil || e.Tests.Problem != "" {
		return c.LogTail(e.Log, shown)
	}
	log := c.LogTail(e.Log, searched)
	if _, whole, found := strings.Cut(log, "\n"); found && len(log) >= searched {
		log = whole
	}
	log = testreport.WithoutGoEvents(log)
	return strings.ToValidUTF8(log[max(len(log)-shown, 0):], "\uFFFD")
}

// LogTail returns at most the last n bytes of a log, or "" if it cannot be read.
func (c *Site) LogTail(id string, n int64) string {
	f, err := os.Open(c.LogFile(id))
	if err != nil {
		return ""
	}
	defer func() { _ = f.Close() }()
	size, _ := f.Seek(0, io.SeekEnd)
	tail, _ := io.ReadAll(io.NewSectionReader(f, max(size-n, 0), n))
	return strings.ToValidUTF8(string(tail), "\uFFFD")
}
