package agent

import (
	"bufio"
	"context"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	journalPoll = 100 * time.Millisecond
	// maxJournalLine is far more than the lines that we read take. Longer ones hold a conversation.
	maxJournalLine = 64 << 10
)

// journal is the files in which a CLI notes, line by line, what it does not print.
type journal struct {
	// dir holds the files, at any depth, and their names end in suffix. Neither need exist.
	dir, suffix string
	// line is given each line that is added during the run, and look is called after each look, if it
	// is not nil. Both have the output's lock.
	line func(*tally, []byte)
	look func(*tally)

	read map[string]int64 // by file, the bytes that are dealt with
}

// follow reads the journal until end is called. A run with a terminal, or with no journal, has nothing to follow.
func (j *journal) follow(out *output) (end func()) {
	if j == nil || out.screen {
		return func() {}
	}
	j.read = map[string]int64{}
	j.eachGrown(func(name string, _ *os.File, size int64) { j.read[name] = size })
	catchUp := func() { j.eachGrown(func(name string, file *os.File, size int64) { j.take(out, name, file, size) }) }
	ctx, cancel := context.WithCancel(context.Background())
	var following sync.WaitGroup
	following.Go(func() {
		for tick := time.Tick(journalPoll); ; {
			select {
			case <-ctx.Done():
				catchUp()
				return
			case <-tick:
			}
			if catchUp(); j.look != nil {
				out.mu.Lock()
				j.look(out.tally)
				out.mu.Unlock()
			}
		}
	})
	return func() {
		cancel()
		following.Wait()
	}
}

// eachGrown opens only plain files within the folder, since the agent can write there. What cannot be read says nothing.
func (j *journal) eachGrown(visit func(name string, file *os.File, size int64)) {
	root, err := os.OpenRoot(j.dir)
	if err != nil {
		return
	}
	defer func() { _ = root.Close() }()
	_ = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && strings.HasSuffix(name, j.suffix) {
			if file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0); err == nil {
				if info, err := file.Stat(); err == nil && info.Size() > j.read[name] {
					visit(name, file, info.Size())
				}
				_ = file.Close()
			}
		}
		return nil
	})
}

// take passes on a file's new lines. Half a line is left for the next look, and a long one comes in pieces.
func (j *journal) take(out *output, name string, file *os.File, size int64) {
	lines := bufio.NewReaderSize(io.NewSectionReader(file, j.read[name], size-j.read[name]), maxJournalLine)
	for {
		line, err := lines.ReadSlice('\n')
		if err != nil && len(line) < maxJournalLine {
			return
		}
		j.read[name] += int64(len(line))
		out.mu.Lock()
		j.line(out.tally, line)
		out.mu.Unlock()
	}
}
