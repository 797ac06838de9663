// Package keys keeps the key that signs a user's bundles, out of the reach of runs.
package keys

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/sandbox"
	"github.com/runagent/runagent/schema"
)

// Dir is the folder for the user's signing key. No run, check or setup can read it.
func Dir() (string, error) {
	if dir := os.Getenv("XDG_CONFIG_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "runagent"), nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".config", "runagent"), err
}

// PublicKey returns, as PEM, the public half of the key that signs this user's bundles. The key is
// made on first use. dir is the working folder, which need not belong to a campaign.
func PublicKey(dir string) ([]byte, error) {
	key, err := SigningKey(dir)
	if err != nil {
		return nil, err
	}
	der, err := x509.MarshalPKIXPublicKey(key.Public())
	return pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}), err
}

// SigningKey returns the user's key, and makes it on first use. from is the working folder.
func SigningKey(from string) (ed25519.PrivateKey, error) {
	dir, err := Dir()
	if err != nil {
		return nil, schema.Refuse(schema.Because(schema.InvalidInput, "runagent key --help", "the signing key has no folder: set HOME or XDG_CONFIG_HOME"))
	}
	if err := admitKeyUse(disk.Physical(from), disk.Physical(dir)); err != nil {
		return nil, err
	}
	file := filepath.Join(dir, "signing-key.pem")
	if _, err := os.Lstat(file); errors.Is(err, fs.ErrNotExist) {
		if err := makeKey(file); err != nil {
			return nil, fmt.Errorf("make the signing key: %w", err)
		}
	}
	return readKey(file)
}

// admitKeyUse keeps the key from runs, and out of the repositories whose files runs read and
// promotions commit: those of the campaign at hand, and of any that the folder itself lies in.
func admitKeyUse(from, dir string) error {
	at, inside := site.Locate(dir)
	if here, ok := site.Locate(from); ok {
		if slices.Contains(sandbox.Enclosing(), here.Home) {
			return schema.Refuse(schema.Because(schema.NotAuthorized, "runagent status",
				"this process belongs to a run or a check of the campaign, so it cannot use the signing key"))
		}
		c, _, err := site.Open(from)
		if err != nil {
			return err
		}
		for _, repo := range c.Config.Repos {
			if disk.LiesIn(dir, repo.Dir()) {
				at = here
				inside = true
			}
		}
	}
	if !inside {
		return nil
	}
	return schema.Refuse(schema.Because(schema.InvalidInput, "runagent key --help",
		"the signing key's folder %s is inside a repository of the campaign in %s: set XDG_CONFIG_HOME to a folder outside", dir, at.Home).About(dir))
}

// makeKey links a finished file into place, so that of several first users one wins and none
// replaces a key that has signed already.
func makeKey(file string) error {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	dir := filepath.Dir(file)
	if err := disk.MkdirAll(dir); err != nil {
		return err
	}
	f, err := os.CreateTemp(dir, ".tmp-") // Its mode is 0600 from the start.
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(f.Name()) }()
	if err := disk.Fill(f, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})); err != nil {
		return err
	}
	if err := os.Link(f.Name(), file); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return disk.SyncDir(dir)
}

func readKey(file string) (ed25519.PrivateKey, error) {
	info, err := os.Stat(file)
	if err != nil {
		return nil, fmt.Errorf("read the signing key: %w", err)
	}
	if info.Mode().Perm()&0o077 != 0 {
		return nil, schema.Refuse(schema.Because(schema.InvalidInput, remedy.Command("chmod", "600", file), "%s: the signing key is open to other users", file).About(file))
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("read the signing key: %w", err)
	}
	if block, _ := pem.Decode(data); block != nil {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		if key, ok := parsed.(ed25519.PrivateKey); ok {
			return key, nil
		}
	}
	return nil, schema.Refuse(schema.Because(schema.InvalidInput, remedy.Command("mv", file, file+".damaged"),
		"%s: not an Ed25519 private key in PEM. Restore it, or move it away to get a new key", file).About(file))
}
