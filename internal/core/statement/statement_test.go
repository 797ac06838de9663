package statement

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/runagent/runagent/schema"
)

func signedExample(t testing.TB) (*Statement, *Signer, []byte) {
	t.Helper()
	id, digest := strings.Repeat("1", 40), strings.Repeat("2", 64)
	about := &Statement{
		Contract: "fix", ContractDigest: digest, Bundle: Digests{digest, digest}, Criteria: []Criterion{{"tests", "passed", 3, true}},
		Workers: []Actor{{Role: "worker", Runner: "claude", Model: "m"}}, Reviewers: []Actor{{Person: "Lead <lead@example.invalid>"}},
		Steps: []Step{{
			Repo: "app", Branch: "main", Root: id, Before: Point{id, id}, After: Point{id, id}, ByLines: true, ByHand: true,
			Changes: []Change{{"\xff", "100644", id, "100755", id}},
		}},
	}
	signer, err := OwnSigner(ed25519.NewKeyFromSeed(make([]byte, 32)))
	if err != nil {
		t.Fatal(err)
	}
	content, err := about.Sign(signer)
	if err != nil {
		t.Fatal(err)
	}
	return about, signer, content
}

func TestStatementFollowsItsSchema(t *testing.T) {
	_, _, content := signedExample(t)
	var file struct{ Payload []byte }
	if err := json.Unmarshal(content, &file); err != nil {
		t.Fatal(err)
	}
	if err := schema.Validate("statement", file.Payload); err != nil {
		t.Error(err)
	}
	if schema.Validate("statement", []byte(strings.Replace(string(file.Payload), `"path"`, `"stray":1,"path"`, 1))) == nil {
		t.Error("the schema accepts an unknown key")
	}
}

// FuzzOpen wants nothing to verify but what was signed, whether the bytes are a file or the payload of one.
func FuzzOpen(f *testing.F) {
	about, signer, content := signedExample(f)
	var file struct{ Payload []byte }
	if err := json.Unmarshal(content, &file); err != nil {
		f.Fatal(err)
	}
	if opened, err := Open(content, []Key{signer.Key}); err != nil || !opened.Verified {
		f.Fatalf("the signed statement does not verify: %v", err)
	}
	f.Add(content)
	f.Add(file.Payload)
	f.Add([]byte(strings.Replace(string(file.Payload), "fix", "fox", 1)))
	encode := base64.StdEncoding.EncodeToString
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, tried := range [][]byte{data, []byte(strings.Replace(string(content), encode(file.Payload), encode(data), 1))} {
			opened, err := Open(tried, []Key{signer.Key})
			if err != nil {
				continue
			}
			if opened.Verified && !reflect.DeepEqual(opened.Statement, about) {
				t.Errorf("verified %+v", opened.Statement)
			}
			for _, step := range opened.Steps {
				ChangeID(step.FileChanges())
			}
		}
	})
}

func TestParseKeys(t *testing.T) {
	const (
		pem = "-----BEGIN PUBLIC KEY-----\nMCowBQYDK2VwAyEAO2onvM62pC1io6jQKm8Nc2UyFXcd4kOmOsBIoYtZ2ik=\n-----END PUBLIC KEY-----\n"
		ssh = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIDtqJ7zOtqQtYqOo0CpvDXNlMhV3HeJDpjrASKGLWdop dev@example.invalid"
	)
	_, signer, _ := signedExample(t)
	keys, err := ParseKeys("# The team\n" + strings.ReplaceAll(pem, "\n", " \n  ") + "\n" + ssh)
	if err != nil || len(keys) != 2 || keys[0].Fingerprint != signer.Fingerprint || keys[1].Fingerprint != signer.Fingerprint {
		t.Errorf("got %v, %v", keys, err)
	}
	for text, want := range map[string]string{
		"": "no public key", pem[:60]: "cut short", pem + "junk": "line 4", "dev " + ssh: "--signers",
		strings.ReplaceAll(pem, "PUBLIC", "PRIVATE"): "private key",
	} {
		if _, err := ParseKeys(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}

func TestLargeStatementIsReadOnlyIfVerified(t *testing.T) {
	about, signer, _ := signedExample(t)
	about.Steps[0].Changes = make([]Change, 30_000)
	content, err := about.Sign(signer)
	if err != nil {
		t.Fatal(err)
	}
	if opened, err := Open(content, []Key{signer.Key}); err != nil || len(opened.Steps[0].Changes) != 30_000 {
		t.Errorf("with its key: %v", err)
	}
	if _, err := Open(content, nil); err == nil || !strings.Contains(err.Error(), "no signature by a trusted key") {
		t.Errorf("without it: %v", err)
	}
}
