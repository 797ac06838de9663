package cluster

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/machines"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/schema"
)

// The coordinators. A campaign may have one of each at a time.
const (
	Drive = machines.Drive
	Serve = machines.Serve
)

// InvitationVariable holds the invitation on a machine that joins.
const InvitationVariable = "RUNAGENT_INVITATION"

// invitation is all that a machine needs. Whoever has it can read the source of jobs, and report their results.
type invitation struct {
	Temporal    server            `json:"temporal"`
	Endpoints   map[string]string `json:"endpoints"`
	Token       string            `json:"token"`
	Certificate []byte            `json:"certificate"`
	// Admission lets a machine enrol a key of its own, until one is revoked.
	Admission string `json:"admission,omitempty"`
}

const invitationPrefix = "runagent1."

// id comes from the token, so that a machine with another takes no job away.
func (i invitation) id() string { return evidence.Digest([]byte("queue " + i.Token))[:16] }

func (i invitation) queue(kind string) string { return "runagent-" + i.id() + "-" + kind }

// The task queues. Checks have their own, so that runs which wait for theirs cannot fill every place.
const runQueue, checkQueue = "runs", "checks"

// Invite returns the text with which machines join. With renew, every earlier one stops working
// once the coordinators are restarted.
func Invite(ctx context.Context, c *campaign.Campaign, renew bool) (string, error) {
	i, _, err := invite(ctx, c, renew)
	if err != nil {
		return "", err
	}
	return i.encode()
}

func (i invitation) encode() (string, error) {
	data, err := json.Marshal(i)
	return invitationPrefix + base64.RawURLEncoding.EncodeToString(data), err
}

// JoinCommand is the line that makes a machine join.
func JoinCommand(invitation string) string {
	return InvitationVariable + "=" + invitation + " runagent cluster join"
}

// parseInvitation also takes the whole of [JoinCommand], which is what people save to a file.
// source says where the text came from.
func parseInvitation(text, source string) (i invitation, err error) {
	text = strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(text), InvitationVariable+"="), " runagent cluster join")
	encoded, known := strings.CutPrefix(strings.Join(strings.Fields(text), ""), invitationPrefix)
	data, err := base64.RawURLEncoding.DecodeString(encoded)
	if !known || err != nil || json.Unmarshal(data, &i) != nil {
		err = schema.Refuse(schema.Because(schema.InvalidInput, "runagent cluster join --help",
			"%s holds no whole invitation: copy the line that `runagent cluster invite` prints on the coordinator", source))
	}
	return i, err
}

func invite(ctx context.Context, c *campaign.Campaign, renew bool) (i invitation, id identity, err error) {
	settings := c.Config.Cluster
	if settings.Address == "" {
		return i, id, schema.Refuse(schema.Because(schema.InvalidInput, "runagent cluster --help", "the campaign has no cluster: add `cluster: {address: HOST:7233}` to campaign/campaign.yaml"))
	}
	i.Temporal = server{Address: settings.Address, Namespace: cmp.Or(settings.Namespace, "default"), TLS: settings.TLS != nil}
	i.Temporal.APIKeyEnv = settings.APIKeyEnv
	i.Temporal.NeedsKeyFile = settings.APIKeyFile != ""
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
	if id, err = readIdentity(ctx, c, renew); err != nil {
		return i, id, err
	}
	i.Token, i.Certificate = id.Token, id.Certificate
	i.Admission, err = admission(ctx, c, renew)
	return i, id, err
}

// admission returns the roster's present code. With renew, it first replaces a roster that is damaged.
func admission(ctx context.Context, c *campaign.Campaign, renew bool) (string, error) {
	store, err := machines.Open(c)
	if err == nil && renew {
		err = store.Mend(ctx)
	}
	if err != nil {
		return "", err
	}
	roster, err := store.Read()
	return roster.Admission, err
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
