package cluster

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/schema"
)

// serverName is the name in every coordinator's certificate. Machines trust that one certificate alone.
const serverName = "runagent"

// identity is a campaign's secret on its coordinator.
type identity struct {
	Version     int                `json:"version"`
	Token       string             `json:"token"`
	Certificate []byte             `json:"certificate"`
	Key         ed25519.PrivateKey `json:"key"`
}

// readIdentity makes it on first use, beside the signing key, where no run can read.
func readIdentity(ctx context.Context, c *campaign.Campaign, renew bool) (id identity, err error) {
	dir, err := campaign.KeyDir()
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return id, err
	}
	file := filepath.Join(dir, "cluster-"+evidence.Digest([]byte(c.Home))[:8]+".json")
	lock, err := disk.Acquire(ctx, filepath.Join(dir, "cluster.lock"))
	if err != nil {
		return id, err
	}
	defer lock.Release()
	data, err := os.ReadFile(file)
	if renew || errors.Is(err, fs.ErrNotExist) {
		return newIdentity(file)
	} else if err == nil && (json.Unmarshal(data, &id) != nil || id.Version != 1 || id.Token == "" || len(id.Key) != ed25519.PrivateKeySize) {
		err = schema.Refuse(schema.Because(schema.InvalidInput, "runagent cluster invite --new", "%s is damaged: make a new invitation, and give it to every machine", file).About(file))
	}
	return id, err
}

func newIdentity(file string) (id identity, err error) {
	id = identity{Version: 1, Token: rand.Text()}
	if _, id.Key, err = ed25519.GenerateKey(nil); err != nil {
		return id, err
	}
	// It is trusted for being this very certificate, so its dates say nothing.
	template := &x509.Certificate{DNSNames: []string{serverName}, NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)}
	if id.Certificate, err = x509.CreateCertificate(rand.Reader, template, template, id.Key.Public(), id.Key); err != nil {
		return id, err
	}
	data, err := json.Marshal(id)
	if err != nil {
		return id, err
	}
	return id, disk.WritePrivate(file, data)
}
