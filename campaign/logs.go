package campaign

import (
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/zeebo/blake3"

	"github.com/runagent/runagent/internal/agent"
)

// LogFile is where the output of a run or a check is kept.
func (c *Campaign) LogFile(id string) string { return c.runtime("logs", id+".log") }

// CreateLog opens the log of a run for writing.
func (c *Campaign) CreateLog(id string) (*os.File, error) {
	if err := os.MkdirAll(c.runtime("logs"), 0o755); err != nil {
		return nil, err
	}
	return os.Create(c.LogFile(id))
}

// NextLog names the log of the contract's next check. The caller holds the scratch checkout.
func (s *State) NextLog() string { return serial(s.ID, "c", len(s.Evidence)+1) }

// SealLog makes a log durable and returns its digest, or "" if there is no log.
func (c *Campaign) SealLog(id string) (string, error) {
	for _, path := range []string{c.LogFile(id), filepath.Dir(c.LogFile(id))} {
		f, err := os.Open(path)
		if errors.Is(err, fs.ErrNotExist) {
			return "", nil
		} else if err != nil {
			return "", err
		}
		if err := errors.Join(f.Sync(), f.Close()); err != nil {
			return "", err
		}
	}
	return c.logDigest(id)
}

func (c *Campaign) logDigest(id string) (string, error) {
	f, err := os.Open(c.LogFile(id))
	if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }()
	hash := blake3.New()
	_, err = io.Copy(hash, f)
	return hex.EncodeToString(hash.Sum(nil)), err
}

// LogTail returns at most the last n bytes of a log, or "" if it cannot be read.
func (c *Campaign) LogTail(id string, n int64) string {
	f, err := os.Open(c.LogFile(id))
	if err != nil {
		return ""
	}
	defer func() { _ = f.Close() }()
	size, _ := f.Seek(0, io.SeekEnd)
	tail, _ := io.ReadAll(io.NewSectionReader(f, max(size-n, 0), n))
	return strings.ToValidUTF8(string(tail), "\uFFFD")
}

// salvage recovers the session of an abandoned run from its log, so that it can be resumed and
// cannot review its own work. The cost stays unknown: the log may lack the end.
func (c *Campaign) salvage(run *Run) (result RunResult) {
	f, err := os.Open(c.LogFile(run.ID))
	if err != nil {
		return result
	}
	defer func() { _ = f.Close() }()
	_ = agent.Replay(run.Runner, f, func(e agent.Event) {
		if e.Kind == "session" && result.SessionID == nil {
			result.SessionID = &e.Text
		}
	})
	return result
}

// OpenLog opens the log of a run, which it returns too, or of a check.
func (c *Campaign) OpenLog(id string) (*Run, io.ReadCloser, error) {
	s, err := c.State(ContractOf(id))
	if err != nil {
		return nil, nil, err
	}
	run := s.Run(id)
	if run == nil && s.Logs()[id] == "" {
		return nil, nil, c.unknownRun(id)
	}
	f, err := os.Open(c.LogFile(id))
	if errors.Is(err, fs.ErrNotExist) && s.Logs()[id] == "" {
		return run, io.NopCloser(strings.NewReader("")), nil // It died before it printed anything.
	}
	return run, f, err
}
