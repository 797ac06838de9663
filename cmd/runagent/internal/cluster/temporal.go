package cluster

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"time"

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
}

// dial refuses unless the namespace answers. The files, if any, are this machine's client certificate.
func (s server) dial(ctx context.Context, certFile, keyFile string) (client.Client, error) {
	refuse := func(format string, args ...any) (client.Client, error) {
		next := campaign.Command("temporal", "operator", "namespace", "list", "--address", s.Address)
		return nil, schema.Refuse(schema.Because(schema.ClusterFailed, next, format, args...))
	}
	o := client.Options{HostPort: s.Address, Namespace: s.Namespace, Identity: "runagent", Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))}
	if s.TLS || s.APIKeyEnv != "" || certFile != "" {
		secure := &tls.Config{MinVersion: tls.VersionTLS12}
		if s.CA != nil {
			if secure.RootCAs = x509.NewCertPool(); !secure.RootCAs.AppendCertsFromPEM(s.CA) {
				return refuse("cluster.tls.ca_file holds no certificate in PEM")
			}
		}
		if certFile != "" {
			pair, err := tls.LoadX509KeyPair(certFile, keyFile)
			if err != nil {
				return refuse("cannot read the client certificate for Temporal: %v", err)
			}
			secure.Certificates = []tls.Certificate{pair}
		}
		o.ConnectionOptions.TLS = secure
	}
	if s.APIKeyEnv != "" {
		key, err := account.Secret(config.Secret{What: "Temporal's API key", Env: s.APIKeyEnv})
		if err != nil {
			return nil, err
		}
		o.Credentials = client.NewAPIKeyStaticCredentials(key)
	}
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	c, err := client.DialContext(ctx, o)
	if err != nil {
		return refuse("cannot use Temporal at %s (%v): start it, or correct cluster.address", s.Address, err)
	}
	if _, err := c.WorkflowService().DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: s.Namespace}); err != nil {
		c.Close()
		return refuse("cannot use the namespace %s of Temporal at %s (%v): create it, or correct cluster.namespace", s.Namespace, s.Address, err)
	}
	return c, nil
}
