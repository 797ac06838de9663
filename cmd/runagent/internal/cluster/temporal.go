package cluster

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/account"
	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/schema"
)

// server says how to reach Temporal. It holds no secret.
type server struct {
	Address   string `json:"address"`
	Namespace string `json:"namespace"`
	TLS       bool   `json:"tls,omitempty"`
	CA        []byte `json:"ca,omitempty"`
	APIKeyEnv string `json:"api_key_env,omitempty"`
	// NeedsKeyFile says that the coordinator reads the API key from a file, and so each machine must.
	NeedsKeyFile bool `json:"needs_key_file,omitempty"`
}

// login is what one process shows to Temporal. Each field may be "".
type login struct {
	// certFile and keyFile are a client certificate.
	certFile, keyFile string
	// apiKeyFile takes the place of the server's APIKeyEnv.
	apiKeyFile string
}

func loginOf(c *campaign.Campaign) login {
	as := login{apiKeyFile: config.TemporalKey(c.Config).File}
	if t := c.Config.Cluster.TLS; t != nil && t.CertFile != "" {
		as.certFile = c.Path(t.CertFile)
		as.keyFile = c.Path(t.KeyFile)
	}
	return as
}

func (s server) apiKey(as login) config.Secret {
	return config.Secret{What: "Temporal's API key", Env: s.APIKeyEnv, File: as.apiKeyFile}
}

func (s server) refuse(format string, args ...any) error {
	next := campaign.Command("temporal", "operator", "namespace", "list", "--address", s.Address)
	return schema.Refuse(schema.Because(schema.ClusterFailed, next, format, args...))
}

// client makes no request, so it refuses only for what is wrong on this machine.
func (s server) client(as login) (client.Client, error) {
	o := client.Options{
		HostPort: s.Address, Namespace: s.Namespace, Identity: "runagent", WorkerHeartbeatInterval: -1,
		Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler)),
	}
	if secret := s.apiKey(as); secret.Given() {
		key, err := account.Secret(secret)
		if err != nil {
			return nil, err
		}
		o.Credentials = client.NewAPIKeyStaticCredentials(key)
	} else if s.NeedsKeyFile {
		return nil, schema.Refuse(schema.Because(schema.InvalidInput, "runagent cluster join --help",
			"this campaign's Temporal needs an API key: name the file that holds it with --api-key-file"))
	}
	if s.TLS || o.Credentials != nil || as.certFile != "" {
		secure := &tls.Config{MinVersion: tls.VersionTLS12}
		if s.CA != nil {
			if secure.RootCAs = x509.NewCertPool(); !secure.RootCAs.AppendCertsFromPEM(s.CA) {
				return nil, s.refuse("cluster.tls.ca_file holds no certificate in PEM")
			}
		}
		if as.certFile != "" {
			pair, err := tls.LoadX509KeyPair(as.certFile, as.keyFile)
			if err != nil {
				return nil, s.refuse("cannot read the client certificate for Temporal: %v", err)
			}
			secure.Certificates = []tls.Certificate{pair}
		}
		o.ConnectionOptions.TLS = secure
	}
	return client.NewLazyClient(o)
}

// probe refuses unless the namespace answers.
func (s server) probe(ctx context.Context, c client.Client) error {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	_, err := c.WorkflowService().DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: s.Namespace})
	if _, missing := errors.AsType[*serviceerror.NamespaceNotFound](err); missing {
		return s.refuse("cannot use the namespace %s of Temporal at %s (%v): create it, or correct cluster.namespace", s.Namespace, s.Address, err)
	} else if err != nil {
		return s.refuse("cannot use Temporal at %s (%v): start it, or correct cluster.address", s.Address, err)
	}
	return nil
}

// dial refuses unless the namespace answers.
func (s server) dial(ctx context.Context, as login) (client.Client, error) {
	c, err := s.client(as)
	if err != nil {
		return nil, err
	} else if err := s.probe(ctx, c); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// probeEvery is how soon a service notices that Temporal is down, or back.
const probeEvery = 5 * time.Second

// errNotProbed is Temporal's state until the first answer.
var errNotProbed = errors.New("no answer from Temporal yet")

// watch reports how each probe went, until ctx ends. Once Temporal answers it calls start, which
// starts the workers, and calls it again for as long as it fails.
func (s server) watch(ctx context.Context, c client.Client, start func() error, report func(error)) {
	for started := false; ctx.Err() == nil; pause(ctx, probeEvery) {
		err := s.probe(ctx, c)
		if err == nil && !started {
			if err = start(); err != nil {
				err = s.refuse("cannot take work from Temporal at %s: %v", s.Address, err)
			}
			started = err == nil
		}
		if ctx.Err() == nil {
			report(err)
		}
	}
}

// pause ends early with ctx.
func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
