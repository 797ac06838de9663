package evidence

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestBundleHoldsAManifestOfLinuxSize(t *testing.T) {
	const linux = 100_000
	manifest, files := []byte(manifestHeader), sized(linux/20, linux)
	for i := range files {
		manifest = fmt.Appendf(manifest, "file:%064x drivers/net/ethernet/vendor/file%06d.c\n", i, i)
	}
	digest, log := Digest(manifest), Content("not text: \xff\x00")
	in := &Bundle{
		Objects: map[string]Content{digest: manifest}, Logs: map[string]Content{"c1": log},
		Subjects: []Subject{{"linux", map[string]string{"runagentManifest": digest}}},
	}
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	data, signErr := in.Sign(t.Context(), key)
	der, keyErr := x509.MarshalPKIXPublicKey(key.Public())
	file, keyFile := filepath.Join(t.TempDir(), "bundle.json"), filepath.Join(t.TempDir(), "key.pem")
	if err := errors.Join(signErr, keyErr, os.WriteFile(file, data, 0o644),
		os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}), 0o644)); err != nil {
		t.Fatal(err)
	}
	if size := len(data) * (linux / files); 10*size > maxBundle {
		t.Errorf("ten manifests of %d bytes would not fit", size)
	}
	out, _, err := OpenBundle(t.Context(), file, keyFile)
	if err != nil || !bytes.Equal(out.Objects[digest], manifest) || !bytes.Equal(out.Logs["c1"], log) {
		t.Fatalf("the contents did not come back: %v", err)
	}
	t.Logf("the bundle has %d bytes", len(data))
}
