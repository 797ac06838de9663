// Package gocache lets Go build with a cache of its own, and read the user's for what that lacks.
//
// Go 1.24 and later leave their cache to the program that GOCACHEPROG names: see `go doc cmd/go/internal/cacheprog`.
// Any binary that imports this package can be that program. It runs inside the sandbox, with no more rights than Go.
package gocache

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/cache"
)

// argument makes the binary serve Go. The folders of the two caches follow it.
const argument = "runagent-gocache"

func init() {
	if len(os.Args) != 4 || os.Args[1] != argument {
		return
	}
	if err := serve(os.Stdin, os.Stdout, os.Args[2], os.Args[3]); err != nil {
		fmt.Fprintln(os.Stderr, "runagent: serve Go's build cache:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// Command returns the value of GOCACHEPROG with which program, this binary, writes the cache in own
// and also reads that in users. It is "" for paths that Go has no way to quote.
func Command(program, own, users string) string {
	if strings.Contains(program+own+users, "'") {
		return ""
	}
	return fmt.Sprintf("'%s' %s '%s' '%s'", program, argument, own, users)
}

// request is followed by its body, as a JSON string, if BodySize is more than zero.
type request struct {
	ID       int64
	Command  string
	ActionID []byte
	BodySize int64
}

type response struct {
	ID            int64
	Err           string    `json:",omitempty"`
	KnownCommands []string  `json:",omitempty"`
	Miss          bool      `json:",omitempty"`
	OutputID      []byte    `json:",omitempty"`
	Size          int64     `json:",omitempty"`
	Time          time.Time `json:",omitzero"`
	DiskPath      string    `json:",omitempty"`
}

// serve answers Go until it closes in. The own cache has Go's format, so an older Go shares it.
func serve(in io.Reader, out io.Writer, ownDir, usersDir string) error {
	if err := os.MkdirAll(ownDir, 0o777); err != nil {
		return err
	}
	own, err := cache.Open(ownDir)
	if err != nil {
		return err
	}
	requests := json.NewDecoder(in)
	responses := json.NewEncoder(out)
	answer := response{KnownCommands: []string{"get", "put", "close"}}
	for {
		if err := responses.Encode(answer); err != nil {
			return err
		}
		var asked request
		var body []byte
		if err = requests.Decode(&asked); err == nil && asked.BodySize > 0 {
			err = requests.Decode(&body)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		var action cache.ActionID
		copy(action[:], asked.ActionID)
		switch asked.Command {
		case "get":
			answer = get(own, usersDir, action)
		case "put":
			answer = put(own, action, body)
		default:
			_ = own.Trim() // The next build tries again.
			answer = response{}
		}
		answer.ID = asked.ID
	}
}

func put(own *cache.Cache, action cache.ActionID, body []byte) response {
	output, _, err := own.PutNoVerify(action, bytes.NewReader(body))
	if err != nil {
		return response{Err: err.Error()}
	}
	return response{DiskPath: own.OutputFile(output)}
}

func get(own *cache.Cache, usersDir string, action cache.ActionID) response {
	if file, entry, err := own.GetFile(action); err == nil {
		return response{OutputID: entry.OutputID[:], Size: entry.Size, Time: entry.Time, DiskPath: file}
	}
	// The library is not used here, because it sets the times of what it reads.
	var named []byte
	var found response
	var nanoseconds int64
	entry, _ := os.ReadFile(filepath.Join(usersDir, fmt.Sprintf("%x/%x-a", action[:1], action)))
	_, err := fmt.Sscanf(string(entry), "v1 %x %x %d %d", &named, &found.OutputID, &found.Size, &nanoseconds)
	if err != nil || !bytes.Equal(named, action[:]) || len(found.OutputID) != cache.HashSize {
		return response{Miss: true}
	}
	found.Time = time.Unix(0, nanoseconds)
	found.DiskPath = filepath.Join(usersDir, fmt.Sprintf("%x/%x-d", found.OutputID[:1], found.OutputID))
	if !lendable(found.DiskPath, found.Size) {
		return response{Miss: true}
	}
	return found
}

// testLog begins the entry without which Go repeats no result of a test.
const testLog = "# test log\n"

// lendable reports whether an output is whole, and is not of a test: one that passed for the user has not passed here.
func lendable(path string, size int64) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	start := make([]byte, len(testLog))
	_, _ = io.ReadFull(file, start) // A shorter file is no such log.
	return err == nil && info.Mode().IsRegular() && info.Size() == size && string(start) != testLog
}
