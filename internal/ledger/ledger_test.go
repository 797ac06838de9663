package ledger

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/runagent/runagent/internal/disk"
)

const stream = "contracts/a"

var noon = time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func add(t testing.TB, s Store, data any) Record {
	t.Helper()
	r, err := s.Append(stream, noon, "note", data)
	must(t, err)
	return r
}

func filled(t testing.TB, n int) Store {
	s := Store{t.TempDir()}
	for i := range n {
		add(t, s, fmt.Sprint("text ", i+1))
	}
	return s
}

func slurp(t testing.TB, file string) []byte {
	t.Helper()
	data, err := os.ReadFile(file)
	must(t, err)
	return data
}

func wantCount(t *testing.T, s Store, n int) {
	t.Helper()
	records, err := s.Read(stream)
	last, found, lastErr := s.Last(stream)
	if err != nil || lastErr != nil || len(records) != n || last.Seq != n || found != (n > 0) {
		t.Fatalf("want %d records; Read: %d, %v; Last: %d, %v", n, len(records), err, last.Seq, lastErr)
	}
}

func corrupt(err error) bool {
	_, ok := errors.AsType[*CorruptError](err)
	return ok
}

func TestRoundTrip(t *testing.T) {
	s := Store{filepath.Join(t.TempDir(), "runtime")}
	wantCount(t, s, 0)
	if _, err := os.Stat(s.Dir); err == nil {
		t.Fatal("reading wrote")
	}
	var want []Record
	for _, data := range []any{nil, "two\nlines <&>", strings.Repeat("long", 50_000), map[string]string{"a": "", "hash": ""}} {
		want = append(want, add(t, s, data))
		wantCount(t, s, len(want))
	}
	if got, err := s.Read(stream); !reflect.DeepEqual(got, want) {
		t.Errorf("Read differs from what Append returned: %v", err)
	}
	data := slurp(t, s.File(stream))
	if got, err := Parse(stream, data); !reflect.DeepEqual(got, want) {
		t.Errorf("Parse differs from what Append returned: %v", err)
	}
	if _, err := Parse(stream, data[:len(data)-1]); !corrupt(err) {
		t.Errorf("Parse of a cut chain: %v", err)
	}
}

func TestB3sumAgrees(t *testing.T) {
	if _, err := exec.LookPath("b3sum"); err != nil {
		t.Skip("b3sum is not installed")
	}
	s := filled(t, 0)
	r := add(t, s, "text")
	line := slurp(t, s.File(stream))
	cmd := exec.Command("b3sum", "--no-names")
	cmd.Stdin = bytes.NewReader(line[:bytes.LastIndex(line, []byte(`,"hash":`))])
	if out, err := cmd.Output(); string(out) != r.Hash+"\n" {
		t.Errorf("b3sum says %s (%v), the record %s", out, err, r.Hash)
	}
}

// Every prefix of an append is a state that a crash can leave.
func TestCrashDuringAppend(t *testing.T) {
	for before := range 3 {
		s := filled(t, before)
		oldHead, _ := os.ReadFile(s.HeadFile(stream))
		old, _ := os.ReadFile(s.File(stream))
		add(t, s, "interrupted")
		whole := slurp(t, s.File(stream))
		for size := len(old); size <= len(whole); size++ {
			must(t, errors.Join(os.WriteFile(s.File(stream), whole[:size], 0o644), os.RemoveAll(s.HeadFile(stream))))
			if before > 0 {
				must(t, os.WriteFile(s.HeadFile(stream), oldHead, 0o644))
			}
			n := before + size/len(whole)
			wantCount(t, s, n)
			if names, err := s.Streams("contracts"); err != nil || len(names) != min(n, 1) {
				t.Fatalf("%d records, streams %v, %v", n, names, err)
			}
			if size > len(old)+1 && size < len(whole)-1 {
				continue
			}
			must(t, os.RemoveAll(filepath.Join(s.Dir, "torn")))
			add(t, s, "next")
			wantCount(t, s, n+1)
			kept, _ := filepath.Glob(filepath.Join(s.Dir, "torn", "contracts", "*"))
			if torn := whole[len(old):size]; n == before && len(torn) > 0 && (len(kept) != 1 || !bytes.Equal(slurp(t, kept[0]), torn)) {
				t.Fatalf("the torn tail %q was not kept: %v", torn, kept)
			}
		}
	}
}

func TestTampering(t *testing.T) {
	forge := func(edit func(*Record)) func([][]byte) [][]byte {
		return func(lines [][]byte) [][]byte {
			r, _ := decode(stream, lines[2])
			r.Hash = ""
			edit(&r)
			line, _ := encode(r)
			return append(lines[:2], line)
		}
	}
	for _, c := range []struct {
		name, problem string
		line          int
		edit          func([][]byte) [][]byte
	}{
		{"edited", "match its hash", 3, func(l [][]byte) [][]byte { l[2] = bytes.Replace(l[2], []byte("text"), []byte("TEXT"), 1); return l }},
		{"reordered", "stands where", 2, func(l [][]byte) [][]byte { return [][]byte{l[0], l[2], l[1]} }},
		{"first dropped", "stands where", 1, func(l [][]byte) [][]byte { return l[1:] }},
		{"last dropped", "only 2 are left", 3, func(l [][]byte) [][]byte { return l[:2] }},
		{"last newline dropped", "only 2 are left", 3, func(l [][]byte) [][]byte { l[2] = l[2][:len(l[2])-1]; return l }},
		{"emptied", "only 0 are left", 1, func([][]byte) [][]byte { return nil }},
		{"repeated", "stands where", 4, func(l [][]byte) [][]byte { return append(l, l[2]) }},
		{"garbage added", "not a record", 4, func(l [][]byte) [][]byte { return append(l, []byte("x\n")) }},
		{"blank line added", "not a record", 4, func(l [][]byte) [][]byte { return append(l, []byte("\n")) }},
		{"rehashed", "the head names", 3, forge(func(r *Record) { r.Type = "NOTE" })},
		{"unchained", "does not follow", 3, forge(func(r *Record) { r.Prev = sum(nil) })},
		{"foreign", "belongs to stream", 3, forge(func(r *Record) { r.Stream = "contracts/b" })},
		{"newer", "version 2", 3, forge(func(r *Record) { r.Version = 2 })},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := filled(t, 3)
			edited := bytes.Join(c.edit(slices.Collect(bytes.Lines(slurp(t, s.File(stream))))), nil)
			must(t, os.WriteFile(s.File(stream), edited, 0o644))
			_, err := s.Read(stream)
			if e, ok := errors.AsType[*CorruptError](err); !ok || e.File != s.File(stream) || e.Line != c.line || !strings.Contains(e.Problem, c.problem) {
				t.Errorf("Read: %v", err)
			}
			if _, _, err := s.Last(stream); !corrupt(err) {
				t.Errorf("Last: %v", err)
			}
			if _, err := s.Append(stream, noon, "note", nil); !corrupt(err) || !bytes.Equal(slurp(t, s.File(stream)), edited) {
				t.Errorf("Append: %v", err)
			}
		})
	}
}

func TestAnyChangedByteIsSeen(t *testing.T) {
	s := filled(t, 2)
	for _, file := range []string{s.File(stream), s.HeadFile(stream)} {
		data := slurp(t, file)
		for i := range data {
			data[i] ^= 1
			must(t, os.WriteFile(file, data, 0o644))
			if _, err := s.Read(stream); !corrupt(err) {
				t.Fatalf("byte %d of %s: %v", i, file, err)
			}
			data[i] ^= 1
		}
		must(t, os.WriteFile(file, data, 0o644))
	}
}

func TestMissingFile(t *testing.T) {
	for _, file := range []func(Store, string) string{Store.File, Store.HeadFile} {
		s := filled(t, 2)
		_, err := s.Append("contracts/a-b", noon, "note", nil)
		must(t, errors.Join(err, os.Remove(file(s, stream))))
		_, err = s.Read(stream)
		if _, _, lastErr := s.Last(stream); !corrupt(err) || !corrupt(lastErr) {
			t.Errorf("without %s: %v, %v", file(s, stream), err, lastErr)
		}
		if names, err := s.Streams("contracts"); !slices.Equal(names, []string{"a", "a-b"}) {
			t.Errorf("streams %v, %v", names, err)
		}
	}
}

func TestRefusedRecords(t *testing.T) {
	s := filled(t, 1)
	if _, err := s.Append(stream, noon, "note", strings.Repeat("x", maxRecord-10)); !errors.Is(err, errTooLarge) {
		t.Errorf("a large record: %v", err)
	}
	if _, err := s.Append(stream, noon, "note", func() {}); err == nil {
		t.Error("took data that is not JSON")
	}
	for _, name := range []string{"", ".", "../x", "/x", "contracts/../../x"} {
		if _, err := s.Append(name, noon, "note", nil); err == nil {
			t.Errorf("took the stream name %q", name)
		}
	}
	wantCount(t, s, 1)
}

func TestManyWritersAndAReader(t *testing.T) {
	s := filled(t, 0)
	var writers sync.WaitGroup
	for range 6 {
		writers.Go(func() {
			for range 15 {
				lock, err := disk.Acquire(t.Context(), filepath.Join(s.Dir, "lock"))
				if err == nil {
					_, err = s.Append(stream, noon, "note", strings.Repeat("x", 5000))
				}
				if lock.Release(); err != nil {
					t.Error(err)
				}
			}
		})
	}
	for seen := 0; seen < 90 && !t.Failed(); {
		records, err := s.Read(stream)
		if err != nil || len(records) < seen {
			t.Errorf("saw %d records, then %d: %v", seen, len(records), err)
		}
		seen = len(records)
	}
	writers.Wait()
	wantCount(t, s, 90)
}

func TestFailedWriteLeavesNothing(t *testing.T) {
	if dir := os.Getenv("LIMITED_STORE"); dir != "" {
		var limit syscall.Rlimit
		must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
		defer func() { must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit)) }()
		// The first limit cuts the line short, the second the head.
		for _, size := range []uint64{1000, 10} {
			must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: size, Max: limit.Max}))
			_, err := Store{dir}.Append(stream, noon, "note", strings.Repeat("x", 2000))
			_, putErr := Store{dir}.Put(make([]byte, 2000))
			if !errors.Is(err, syscall.EFBIG) || !errors.Is(putErr, syscall.EFBIG) {
				t.Errorf("limit %d: %v, %v", size, err, putErr)
			}
		}
		return
	}
	for before := range 3 {
		s := filled(t, before)
		old, _ := os.ReadFile(s.File(stream))
		child := exec.Command(os.Args[0], "-test.run=^TestFailedWriteLeavesNothing$")
		child.Env = append(os.Environ(), "LIMITED_STORE="+s.Dir)
		if out, err := child.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		objects, _ := filepath.Glob(filepath.Join(s.Dir, "objects", "*", "*"))
		if !bytes.Equal(slurp(t, s.File(stream)), old) || len(objects) > 0 {
			t.Errorf("the failed writes left bytes; objects: %v", objects)
		}
		add(t, s, "next")
		wantCount(t, s, before+1)
	}
}

func TestObjects(t *testing.T) {
	s := filled(t, 0)
	hash, err := s.Put([]byte("prompt"))
	must(t, err)
	file := filepath.Join(s.Dir, "objects", hash[:2], hash)
	first, err := os.Stat(file)
	must(t, err)
	_, err = s.Put([]byte("prompt"))
	if second, _ := os.Stat(file); err != nil || !os.SameFile(first, second) {
		t.Errorf("an intact object was written again: %v", err)
	}
	must(t, os.WriteFile(file, []byte("Prompt"), 0o644))
	for _, bad := range []string{hash, sum(nil), "", "../" + hash[3:], "a/" + hash[2:], strings.ToUpper(hash)} {
		if _, err := s.Get(bad); !corrupt(err) {
			t.Errorf("Get(%q): %v", bad, err)
		}
	}
	_, err = s.Put([]byte("prompt"))
	must(t, err)
	if data, err := s.Get(hash); string(data) != "prompt" {
		t.Errorf("after repair: %q, %v", data, err)
	}
}

// Last reads backwards in windows, so lines must be found at any alignment.
func TestLastAtAnyLength(t *testing.T) {
	s, random := filled(t, 0), rand.New(rand.NewPCG(1, 2))
	for range 40 {
		want := add(t, s, strings.Repeat("x", random.IntN(1<<random.IntN(18))))
		if got, _, err := s.Last(stream); !reflect.DeepEqual(got, want) {
			t.Fatalf("record %d: %v", want.Seq, err)
		}
	}
}

func BenchmarkAppend(b *testing.B) {
	s, data := filled(b, 2), strings.Repeat("x", 1000)
	for b.Loop() {
		add(b, s, data)
	}
}

func BenchmarkRead1000(b *testing.B) {
	s := filled(b, 1000)
	for b.Loop() {
		_, err := s.Read(stream)
		must(b, err)
	}
}
