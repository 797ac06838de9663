package evidence

import (
	"slices"
	"strings"
	"testing"
)

func TestManifestWithPins(t *testing.T) {
	fileLine := "file:" + Digest(nil) + " pin:a\n"
	short, long := strings.Repeat("a", 40), strings.Repeat("b", 64)
	files, err := ParseManifest([]byte("runagent-manifest 1 blake3\n" + fileLine))
	must(t, err)
	if files.DigestWithPins([]Pin{}) != files.Digest() || !slices.Equal(files.EncodeWithPins(nil), files.Encode()) {
		t.Error("a tree without pins must keep version 1")
	}

	pins := []Pin{{Path: "a lib", Commit: short}, {Path: "new\nline", Commit: long}}
	text := "runagent-manifest 2 blake3\n" + fileLine + "pin:" + short + " a lib\npin:" + long + " new\\x0aline\n"
	if got := string(files.EncodeWithPins(pins)); got != text || files.DigestWithPins(pins) != Digest([]byte(text)) {
		t.Errorf("the text is %q", got)
	}
	gotFiles, err := ParseManifest([]byte(text))
	must(t, err)
	gotPins, err := ParsePins([]byte(text))
	must(t, err)
	if !slices.Equal(gotFiles, files) || !slices.Equal(gotPins, pins) {
		t.Errorf("read back %v and %v", gotFiles, gotPins)
	}

	for name, bad := range map[string]string{
		"pins in version 1":  strings.Replace(text, "manifest 2", "manifest 1", 1),
		"an unknown version": strings.Replace(text, "manifest 2", "manifest 3", 1),
		"no pin":             "runagent-manifest 2 blake3\n" + fileLine,
		"a file after a pin": text + fileLine,
		"a repeated pin":     text + "pin:" + long + " new\\x0aline\n",
		"a short id":         text + "pin:abc z\n",
		"a path outside":     text + "pin:" + short + " z/../..\n",
		"no last newline":    strings.TrimSuffix(text, "\n"),
	} {
		if _, err := ParseManifest([]byte(bad)); err == nil {
			t.Errorf("a manifest with %s was read", name)
		}
	}

	tree := Tree{Name: "app", Digest: files.DigestWithPins(pins), Pins: pins}
	_, err = tree.Manifest(files)
	must(t, err)
	for _, other := range [][]Pin{nil, pins[:1], {{Path: "a lib", Commit: short + " a lib\npin:" + long}}} {
		tree.Pins = other
		if _, err := tree.Manifest(files); err == nil {
			t.Errorf("the pins %v passed for the tree's own", other)
		}
	}
}
