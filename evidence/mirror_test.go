package evidence

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/runagent/runagent/internal/unprivileged"
	"github.com/runagent/runagent/schema"
)

func mirrorSource(t *testing.T) (src, dst string, m Manifest) {
	t.Helper()
	src = newRepo(t)
	shell(t, src, `mkdir -p d/e; echo c >d/e/c; echo 0 >d0; echo a >twin; echo run >run; chmod +x run; ln -s ../outside link; echo i >i.log`)
	return src, filepath.Join(src, "../scratch/dst"), mustScan(t, src, ScanOptions{})
}

func TestMirrorUndoesWhateverACheckLeft(t *testing.T) {
	if unprivileged.Delegated(t) {
		return
	}
	src, dst, m := mirrorSource(t)
	outside := filepath.Join(dst, "../outside")
	must(t, Mirror(t.Context(), src, dst, m))
	wantExactly(t, dst, m)
	shell(t, dst, `mkdir ../outside; echo kept >../outside/b; echo a >../outside/a`)
	untouched, err := Hash(t.Context(), outside, []Path{"a", "b"})
	must(t, err)
	for _, script := range []string{
		`cp -p a ../a; echo x >a; touch -r ../a a`,
		`chmod +x a; chmod -x run; rm link; ln -s a link`,
		`mkdir -p empty/deeper d/empty; touch d/new d.; git init -q`,
		`rm -r d; ln -s ../outside d; ln -s ../outside other`,
		`rm a; ln -s ../outside/b a; rm link; echo x >link`,
		`rm a d/b; ln ../outside/a a; ln ../outside/b d/b`,
		`rm a; mkfifo a pipe`,
		`rm -r a d; mkdir -p a/x; touch a/x/y d`,
		`mkdir -p x/y; touch x/y/z d/e/z; chmod 0 x/y x d/b; chmod 400 a; chmod 500 d/e; chmod 600 d; chmod 0 .`,
		`cd ..; rm -r dst; ln -s outside dst`,
	} {
		shell(t, dst, script)
		must(t, Mirror(t.Context(), src, dst, m))
		wantExactly(t, dst, m)
		shell(t, dst, `echo x >>a; echo x >>d/b`)
		wantExactly(t, outside, untouched)
		must(t, Mirror(t.Context(), src, dst, m))
	}
	must(t, Mirror(t.Context(), src, dst, nil))
	wantExactly(t, dst, nil)
}

func TestMirrorLeavesCurrentFilesAlone(t *testing.T) {
	src, dst, m := mirrorSource(t)
	must(t, Mirror(t.Context(), src, dst, m))
	shell(t, dst, `touch -t 200001020304 d/b`)
	must(t, Mirror(t.Context(), src, dst, m))
	if info, err := os.Stat(filepath.Join(dst, "d/b")); err != nil || info.ModTime().Year() != 2000 {
		t.Fatalf("d/b was copied again: %v", err)
	}
}

func TestMirrorRefusesAChangedSource(t *testing.T) {
	src, dst, m := mirrorSource(t)
	shell(t, src, `echo x >a; rm d/b link d0; mkfifo d0; echo x >link; chmod -x run; mv d/e ../e; ln -s ../../e d/e`)
	changed := []string{"a", "d/b", "d/e/c", "d0", "link", "run"}
	wantRefusal(t, Mirror(t.Context(), src, dst, m), schema.SourceChanged, changed...)
	left, err := Hash(t.Context(), dst, m.Paths())
	must(t, err)
	wantPaths(t, left.Paths(), ".gitignore twin")
}

func TestMirrorNeverClearsItsSource(t *testing.T) {
	src, _, m := mirrorSource(t)
	for _, dst := range []string{src, filepath.Dir(src)} {
		if Mirror(t.Context(), src, dst, m) == nil {
			t.Errorf("mirrored into %s", dst)
		}
	}
	shell(t, src, `test -f i.log; test -d .git`)
}
