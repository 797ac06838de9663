package guard

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestOnlyUnsavedFilesInTheWayAreSetAside(t *testing.T) {
	dir := t.TempDir()
	sh := func(script string) string {
		t.Helper()
		cmd := exec.Command("sh", "-ec", script)
		cmd.Dir = dir
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return strings.Join(strings.Fields(string(out)), " ")
	}
	sh("mkdir -p outside root/mixed; touch outside/x; cd root; touch saved unsaved apart above mixed/saved mixed/unsaved; ln -s ../outside link")
	paths := []string{"saved", "unsaved", "missing", "missing/beneath", "above/a", "above/b", "mixed", "link/x"}
	var notes []string
	guard := Guard{Notify: func(note string) { notes = append(notes, note) }}
	if err := guard.SetAsideUnsaved(filepath.Join(dir, "root"), paths, []string{"saved", "mixed/saved"}, "files"); err != nil {
		t.Fatal(err)
	}
	for folder, want := range map[string]string{
		"root": "./apart ./mixed/saved ./saved", "root.kept-*": "./above ./link ./mixed/unsaved ./unsaved", "outside": "./x",
	} {
		if got := sh("cd " + folder + "; find . ! -type d | sort"); got != want {
			t.Errorf("%s holds %s, want %s", folder, got, want)
		}
	}
	if len(notes) != 1 || !strings.Contains(notes[0], "(above and 3 more) are set aside in "+dir) {
		t.Errorf("the notes are %q", notes)
	}
}
