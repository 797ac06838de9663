package disk

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestWriteFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a", "b", "file")
	for _, want := range []string{"the first, longer text", "second"} {
		must(t, WriteFile(path, []byte(want)))
		if got, _ := os.ReadFile(path); string(got) != want {
			t.Errorf("read %q, want %q", got, want)
		}
	}
	if info, _ := os.Stat(path); info.Mode() != 0o644 {
		t.Errorf("mode %v", info.Mode())
	}
	folder := filepath.Dir(path)
	if WriteFile(folder, nil) == nil || WriteFile(filepath.Join(path, "below"), nil) == nil {
		t.Error("wrote over a folder or below a file")
	}
	if left, _ := os.ReadDir(filepath.Dir(folder)); len(left) != 1 {
		t.Errorf("left behind: %v", left)
	}
}

func TestRemoveAllReadOnly(t *testing.T) {
	if os.Geteuid() == 0 {
		// Permissions do not bind root, so give it up for this test.
		if err := syscall.Seteuid(65534); err != nil {
			t.Skip("cannot stop being root:", err)
		}
		t.Cleanup(func() { must(t, syscall.Seteuid(0)) })
	}
	root, outside := filepath.Join(t.TempDir(), "cache"), t.TempDir()
	must(t, WriteFile(filepath.Join(root, "a", "b", "file"), nil))
	must(t, os.Symlink(outside, filepath.Join(root, "a", "link")))
	must(t, errors.Join(os.Chmod(filepath.Join(root, "a", "b"), 0), os.Chmod(filepath.Join(root, "a"), 0o555), os.Chmod(outside, 0o555)))
	must(t, RemoveAll(root))
	if _, err := os.Lstat(root); err == nil {
		t.Error("still there")
	}
	if info, err := os.Stat(outside); err != nil || info.Mode().Perm() != 0o555 {
		t.Error("followed a symlink")
	}
	must(t, RemoveAll(root))
}

func TestLockExcludesGoroutines(t *testing.T) {
	dir := t.TempDir()
	counter := filepath.Join(dir, "counter")
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			for range 25 {
				lock, err := Acquire(t.Context(), filepath.Join(dir, "new", "lock"))
				if err != nil {
					t.Error(err)
					return
				}
				data, _ := os.ReadFile(counter)
				n, _ := strconv.Atoi(string(data))
				_ = os.WriteFile(counter, []byte(strconv.Itoa(n+1)), 0o644)
				lock.Release()
			}
		})
	}
	group.Wait()
	if got, _ := os.ReadFile(counter); string(got) != "200" {
		t.Errorf("counted %s of 200", got)
	}
}

func TestAbandonedWaiterLetsGo(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	first, err := Try(path)
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := Acquire(ctx, path); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %v", err)
	}
	first.Release()
	first.Release()
	time.Sleep(20 * time.Millisecond)
	ctx, cancel = context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	second, err := Acquire(ctx, path)
	must(t, err)
	second.Release()
}

func TestLockOnAReplacedFileStartsOver(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	first, err := Try(path)
	must(t, err)
	time.AfterFunc(50*time.Millisecond, func() {
		_ = os.Remove(path)
		first.Release()
	})
	second, err := Acquire(t.Context(), path)
	must(t, err)
	defer second.Release()
	if !Held(path) {
		t.Error("the lock is on a file that has no name")
	}
}

func TestProbesAreInvisible(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	if Held(path) {
		t.Error("a missing file is held")
	}
	if _, err := os.Stat(path); err == nil {
		t.Fatal("the probe made the file")
	}
	must(t, WriteFile(path, nil))
	probe, err := os.Open(path)
	must(t, err)
	must(t, syscall.Flock(int(probe.Fd()), syscall.LOCK_SH))
	if Held(path) {
		t.Error("one probe saw another")
	}
	time.AfterFunc(2*time.Millisecond, func() { _ = probe.Close() })
	lock, err := Try(path)
	must(t, err)
	lock.Release()
}

func TestLockEndsWithItsProcess(t *testing.T) {
	if path := os.Getenv("HOLD_LOCK"); path != "" {
		lock, err := Try(path)
		must(t, err)
		defer lock.Release()
		fmt.Println("held")
		_, _ = io.ReadAll(os.Stdin)
		return
	}
	path := filepath.Join(t.TempDir(), "lock")
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestLockEndsWithItsProcess$")
	child.Env = append(os.Environ(), "HOLD_LOCK="+path)
	_, err := child.StdinPipe()
	must(t, err)
	stdout, err := child.StdoutPipe()
	must(t, errors.Join(err, child.Start()))
	_, err = bufio.NewReader(stdout).ReadString('\n')
	must(t, err)
	if _, err := Try(path); !errors.Is(err, ErrHeld) || !Held(path) {
		t.Errorf("while another process holds it: %v", err)
	}
	must(t, child.Process.Kill())
	_ = child.Wait()
	if Held(path) {
		t.Error("held by a dead process")
	}
}
