package evidence

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/runagent/runagent/schema"
)

func artifactRoot(t *testing.T) string {
	t.Helper()
	root := newRepo(t)
	shell(t, root, `mkdir -p campaign/runtime ../repo2 d/e; echo s >../secret; echo s >.env; echo r >campaign/runtime/r
		ln -s ../secret out; ln -s .. up; ln -s "$PWD/../secret" absolute; ln -s "${PWD}2" sibling; ln -s ../gone dangling
		ln -s out chain; ln -s loop loop; ln -s .git g; ln -s .git/gone g2; ln -s campaign c; ln -s ../campaign/runtime/r d/r
		ln -s .env settings; ln -s id_rsa harmless; ln -s a .env.link; ln -s d/e deep; ln -s ../a d/inside; ln -s "$PWD/a" d/absolute`)
	return root
}

func TestArtifactEscapesAreRefused(t *testing.T) {
	root := artifactRoot(t)
	for _, p := range append(strings.Fields(`. .. ../secret d/../../secret ../repo/a out up/secret up/repo/a up/../a absolute sibling/x
		dangling dangling/x gone/../out chain loop deep/../b .git .git/config d/.GIT/x .git/../a g/config g2
		campaign/runtime campaign/runtime/r ./campaign//runtime/new Campaign/RUNTIME/r c/runtime/r d/r
		.env d/.env.local .ENV .env/ .env.link settings harmless id_ed25519 tls/server.key key.pem .ssh/config .aws/credentials
		.netrc .git-credentials credentials.json .docker/config.json`), "", "a\x00", filepath.Join(root, "a"), strings.Repeat("a/", 3000)) {
		wantRefusal(t, CheckArtifactPath(root, p), schema.ArtifactForbidden, p)
		_, err := ReadArtifact(t.Context(), root, p, nil)
		wantRefusal(t, err, schema.ArtifactForbidden, p)
	}
}

func TestOrdinaryArtifactsAreAllowed(t *testing.T) {
	root := artifactRoot(t)
	for _, p := range strings.Fields(`gone gone/x a/x .env.example .env.local.sample environment.md id_rsa.pub .github/x
		campaign/runtime2 d/campaign/runtime/x credentials/report.txt config.json`) {
		must(t, CheckArtifactPath(root, p))
		if _, err := ReadArtifact(t.Context(), root, p, nil); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: got %v, want a missing file", p, err)
		}
	}
	for p, recorded := range map[string]Path{"a": "a", "./d/../a": "a", "d/inside": "d/inside", "d/absolute": "d/absolute"} {
		file, err := ReadArtifact(t.Context(), root, p, nil)
		if want := (File{Path: recorded, Size: 2, Hash: Digest([]byte("a\n"))}); err != nil || file != want {
			t.Errorf("%s: got %+v, want %+v: %v", p, file, want, err)
		}
	}
}

func TestReadArtifactRefusesByContent(t *testing.T) {
	root := t.TempDir()
	shell(t, root, `mkdir folder; mkfifo pipe`)
	header := func(kind string) string { return "-----BEGIN " + kind + "-----\nAAAA\n" }
	for name, content := range map[string]string{
		"ssh": header("OPENSSH PRIVATE KEY"), "pkcs8": "\uFEFF" + header("PRIVATE KEY"), "pgp": header("PGP PRIVATE KEY BLOCK"),
		"bundle": header("CERTIFICATE") + header("RSA PRIVATE KEY"), "account": `{"private_key": "` + header("PRIVATE KEY"),
		"public": header("PUBLIC KEY"),
	} {
		must(t, os.WriteFile(filepath.Join(root, name), []byte(content), 0o600))
	}
	for _, p := range []string{"folder", "pipe", "ssh", "pkcs8", "pgp", "bundle", "account"} {
		_, err := ReadArtifact(t.Context(), root, p, nil)
		wantRefusal(t, err, schema.ArtifactForbidden, p)
	}
	_, err := ReadArtifact(t.Context(), root, "public", nil)
	must(t, err)
}

func TestReadArtifactStreams(t *testing.T) {
	root, content := t.TempDir(), []byte(strings.Repeat("0123456789", 100_000))
	must(t, os.WriteFile(filepath.Join(root, "big"), content, 0o600))
	var calls, last int64
	file, err := ReadArtifact(t.Context(), root, "big", func(done, total int64) {
		if done <= last || total != 1_000_000 {
			t.Errorf("progress %d of %d after %d", done, total, last)
		}
		calls, last = calls+1, done
	})
	if err != nil || file.Hash != Digest(content) || file.Size != 1_000_000 || last != file.Size || calls < 2 {
		t.Fatalf("got %+v in %d pieces up to %d: %v", file, calls, last, err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	if _, err := ReadArtifact(ctx, root, "big", func(_, _ int64) { cancel() }); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v after cancelling", err)
	}
}
