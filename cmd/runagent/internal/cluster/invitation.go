package cluster

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/schema"
)

// The coordinators. A campaign may have one of each at a time.
const (
	Drive = "drive"
	Serve = "serve"
)

// InvitationVariable holds the invitation on a machine that joins.
const InvitationVariable = "RUNAGENT_INVITATION"

// serverName is the name in every coordinator's certificate. Machines trust that one certificate alone.
const serverName = "runagent"

// identity is a campaign's secret on its coordinator.
type identity struct {
	Version     int                `json:"version"`
	Token       string             `json:"token"`
	Certificate []byte             `json:"certificate"`
	Key         ed25519.PrivateKey `json:"key"`
}

// invitation is all that a machine needs. Whoever has it can read the source of jobs, and report their results.
type invitation struct {
	Temporal    server            `json:"temporal"`
	Endpoints   map[string]string `json:"endpoints"`
	Token       string            `json:"token"`
	Certificate []byte            `json:"certificate"`
}

const invitationPrefix = "runagent1."

// queue comes from the token, so that a machine with another takes no job away.
func (i invitation) queue(kind string) string {
	return "runagent-" + evidence.Digest([]byte("queue " + i.Token))[:16] + "-" + kind
}

// The task queues. Checks have their own, so that runs which wait for theirs cannot fill every place.
const runQueue, checkQueue = "runs", "checks"

// Invite returns the text with which machines join. With renew, every earlier one stops working
// once the coordinators are restarted.
func Invite(ctx context.Context, c *campaign.Campaign, renew bool) (string, error) {
	i, _, err := invite(ctx, c, renew)
	if err != nil {
		return "", err
	}
	data, err := json.Marshal(i)
	return invitationPrefix + base64.RawURLEncoding.EncodeToString(data), err
}

func parseInvitation(text string) (i invitation, err error) {
	encoded, known := strings.CutPrefix(strings.Join(strings.Fields(text), ""), invitationPrefix)
	data, err := base64.RawURLEncoding.DecodeString(encoded)
	if !known || err != nil || json.Unmarshal(data, &i) != nil {
		err = schema.Refuse(schema.Because(schema.InvalidInput, "runagent cluster join --help",
			"%s holds no whole invitation: copy the line that `runagent cluster invite` prints on the coordinator", InvitationVariable))
	}
	return i, err
}

func invite(ctx context.Context, c *campaign.Campaign, renew bool) (i invitation, id identity, err error) {
	settings := c.Config.Cluster
	if settings.Address == "" {
		return i, id, schema.Refuse(schema.Because(schema.InvalidInput, "runagent cluster --help", "the campaign has no cluster: add `cluster: {address: HOST:7233}` to campaign/campaign.yaml"))
	}
	i.Temporal = server{Address: settings.Address, Namespace: cmp.Or(settings.Namespace, "default"), TLS: settings.TLS != nil, APIKeyEnv: settings.APIKeyEnv}
	if settings.TLS != nil && settings.TLS.CAFile != "" {
		if i.Temporal.CA, err = os.ReadFile(c.Path(settings.TLS.CAFile)); err != nil {
			return i, id, schema.Refuse(c.Invalid([]string{"cluster", "tls", "ca_file"}, "cannot read the authority's certificate: %v", err))
		}
	}
	i.Endpoints = map[string]string{}
	for _, name := range []string{Drive, Serve} {
		host, port, err := listenAddress(c, name)
		if err == nil && settings.Host == "" && (host == "" || net.ParseIP(host).IsUnspecified()) {
			host, err = os.Hostname()
		}
		if err != nil {
			return i, id, err
		}
		i.Endpoints[name] = net.JoinHostPort(cmp.Or(settings.Host, host), port)
	}
	id, err = readIdentity(ctx, c, renew)
	i.Token, i.Certificate = id.Token, id.Certificate
	return i, id, err
}

func listenAddress(c *campaign.Campaign, coordinator string) (host, port string, err error) {
	host, port, err = net.SplitHostPort(cmp.Or(c.Config.Cluster.Listen, "127.0.0.1:7435"))
	number, _ := strconv.Atoi(port)
	if err != nil || number < 1 || number > 65534 {
		return "", "", schema.Refuse(c.Invalid([]string{"cluster", "listen"}, "write HOST:PORT, with a port from 1 to 65534"))
	} else if coordinator == Serve {
		number++
	}
	return host, strconv.Itoa(number), nil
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
	temp, err := os.CreateTemp(filepath.Dir(file), ".cluster-") // Only its owner can read this.
	if err != nil {
		return id, err
	}
	if err := disk.Fill(temp, data); err != nil {
		return id, fmt.Errorf("write %s: %w", file, err)
	}
	return id, os.Rename(temp.Name(), file)
}
