package evidence

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// emptyHash is the BLAKE3 hash of no bytes, from the algorithm's published test vectors.
const emptyHash = "af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262"

func TestEncodingIsTheDocumentedOne(t *testing.T) {
	m, err := Manifest{}.Apply([]Change{{"a b", "file:" + emptyHash}, {"d/\n\\\x7f\xff", "exec:" + emptyHash}, {"é", "link:" + emptyHash}})
	must(t, err)
	want := strings.ReplaceAll("runagent-manifest 1 blake3\nfile:H a b\nexec:H d/\\x0a\\x5c\\x7f\\xff\nlink:H é\n", "H", emptyHash)
	if got := string(m.Encode()); got != want || Digest(nil) != emptyHash {
		t.Fatalf("got %q, want %q; the digest of nothing is %s", got, want, Digest(nil))
	}
}

func randomManifest(random *rand.Rand, size int) Manifest {
	names := []string{"a", "b", "a.", "a b", "\n", `\`, `\x41`, `"`, "é", "\xff", "\uFFFD", "..."}
	var paths []Path
	for range size {
		name := ""
		for range random.IntN(4) {
			name += names[random.IntN(len(names))] + "/"
		}
		paths = append(paths, Path(name+names[random.IntN(len(names))]+"f"))
	}
	m := Manifest{}
	for _, p := range sortedSet(paths) {
		m = append(m, Entry{p, kindFile + kind(random.IntN(3)), [32]byte{byte(random.IntN(2)), 31: 0xaf}})
	}
	return m
}

func TestManifestsSurviveTextAndChanges(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range sized(35, 60) {
		from, to := randomManifest(random, random.IntN(round*round+1)), randomManifest(random, round*round)
		if parsed, err := ParseManifest(to.Encode()); err != nil || parsed == nil || !slices.Equal(parsed, to) || to.Digest() != Digest(to.Encode()) {
			t.Fatalf("round %d: the text or its digest differs: %v", round, err)
		}
		text, err := json.Marshal(from.Changes(to))
		must(t, err)
		var changes []Change
		must(t, json.Unmarshal(text, &changes))
		for _, change := range changes {
			if change.State != to.State(change.Path) || change.State == from.State(change.Path) {
				t.Fatalf("round %d: %+v is no change", round, change)
			}
		}
		if applied, err := from.Apply(changes); err != nil || !slices.Equal(applied, to) {
			t.Fatalf("round %d: the changes lead elsewhere: %v", round, err)
		}
	}
}

func TestParseManifestIsStrict(t *testing.T) {
	texts := []string{"", "runagent-manifest 2 blake3\n"}
	for _, body := range []string{
		"F a", "\n", "F \n", "F\ta\n", "F b\nF a\n", "F a\nF a\n", "F a\nF a.c\nF a/b\n", "F ../a\n", "F a/./b\n", "F /a\n", "F a/\n",
		"F a/.git/x\n", "F a\r\n", "F \xff\n", `F \x41` + "\n", `F \x0A` + "\n", `F \x00` + "\n", `F \x0` + "\n", `F \n` + "\n",
		"fifo:" + emptyHash + " a\n", "file:" + strings.ToUpper(emptyHash) + " a\n", "file:" + emptyHash[1:] + " ab\n",
	} {
		if strings.HasPrefix(body, "F") {
			body = strings.ReplaceAll(body, "F", "file:"+emptyHash)
		}
		texts = append(texts, manifestHeader+body)
	}
	for _, text := range texts {
		if _, err := ParseManifest([]byte(text)); err == nil {
			t.Errorf("accepted %q", text)
		}
	}
}

func FuzzParseManifest(f *testing.F) {
	f.Add(randomManifest(rand.New(rand.NewPCG(1, 2)), 8).Encode())
	f.Fuzz(func(t *testing.T, text []byte) {
		if m, err := ParseManifest(text); err == nil && !bytes.Equal(m.Encode(), text) {
			t.Fatalf("%q is a second spelling of %q", text, m.Encode())
		}
	})
}

func TestApplyRefusesImpossibleChanges(t *testing.T) {
	m, state := Manifest{{Path: "a", kind: kindFile}}, "file:"+emptyHash
	for _, changes := range [][]Change{
		{{"b", ""}}, {{"b", "file:00"}}, {{"../b", state}}, {{"a/b", state}}, {{"c", state}, {"b", state}}, {{"a", ""}, {"a", state}},
	} {
		if _, err := m.Apply(changes); err == nil {
			t.Errorf("applied %q", changes)
		}
	}
}

func TestPathText(t *testing.T) {
	for p, want := range map[Path]string{"a/é\n\\": "a/é\n\\", `"a"`: `"\"a\""`, "a\xff": `"a\xff"`} {
		if got, err := p.MarshalText(); err != nil || string(got) != want {
			t.Errorf("%q is written %s, want %s: %v", p, got, want, err)
		}
	}
	if new(Path).UnmarshalText([]byte(`"open`)) == nil {
		t.Error("accepted an unclosed quote")
	}
}

func TestMatch(t *testing.T) {
	paths := []Path{"a.go", "src/a.go", "src/x/b.c", "src2/a", "x.go/y"}
	const all, src = "a.go src/a.go src/x/b.c src2/a x.go/y", "src/a.go src/x/b.c"
	for glob, want := range map[string]string{
		".": all, "./": all, "**": all, "src": src, "src/": src, "./src": src, "src/**": src, "s?c/": src, "{src,none}": src,
		"src/*": "src/a.go", "*.go": "a.go", "**/*.go": "a.go src/a.go", "**/x": "src/x/b.c", "a.go": "a.go",
		"": "", "/": "", "/src": "", "sr": "", "[": "", "../src": "",
	} {
		t.Run(glob, func(t *testing.T) {
			wantPaths(t, slices.DeleteFunc(slices.Clone(paths), func(p Path) bool { return !Match([]string{"none", glob}, p) }), want)
		})
	}
}

func BenchmarkParseManifest(b *testing.B) {
	m := make(Manifest, 78_000)
	for i := range m {
		m[i] = Entry{Path: Path(fmt.Sprintf("drivers/net/ethernet/%04d/file%02d.c", i/16, i%16)), kind: kindFile}
	}
	text := m.Encode()
	for b.Loop() {
		_, err := ParseManifest(text)
		must(b, err)
	}
}
