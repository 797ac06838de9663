package cluster

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/runagent/runagent/cmd/runagent/internal/machines"
	"github.com/runagent/runagent/schema"
)

// patience is how long a machine waits for a coordinator that does not answer.
const patience = 2 * time.Minute

// uplink is a machine's way to one coordinator, about one job.
type uplink struct {
	client     *http.Client
	url, token string
	who        machines.Credential
	store      store
}

func (i invitation) client() (*http.Client, error) {
	certificate, err := x509.ParseCertificate(i.Certificate)
	if err != nil {
		return nil, schema.Refuse(schema.Because(schema.InvalidInput, "runagent cluster join --help", "the invitation's certificate is damaged: copy it again"))
	}
	roots := x509.NewCertPool()
	roots.AddCert(certificate)
	return &http.Client{Transport: &http.Transport{
		TLSClientConfig:   &tls.Config{MinVersion: tls.VersionTLS13, RootCAs: roots, ServerName: serverName},
		ForceAttemptHTTP2: true, HTTP2: &http.HTTP2Config{SendPingTimeout: maxSilence}, TLSHandshakeTimeout: maxSilence,
	}}, nil
}

// errUninvited means that the coordinator and this machine do not have the same invitation.
var errUninvited = schema.Refuse(schema.Because(schema.NotAuthorized, "runagent cluster join --help",
	"the coordinator does not accept this invitation: get the present one from `runagent cluster invite` there"))

// shutOut reports whether an error says that the coordinator wants nothing from this machine.
func shutOut(err error) bool {
	return err != nil && schema.Reasons(err)[0].Code == schema.NotAuthorized
}

// once makes one request. The error is errOver, a refusal, or else worth another try.
func (u uplink) once(ctx context.Context, route string, value any, blobs map[string]blob, into any) error {
	body, w := io.Pipe()
	go func() { _ = w.CloseWithError(pack(w, value, blobs)) }()
	defer func() { _ = body.Close() }()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, u.url+route, body)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+u.token)
	request.Header.Set(nameHeader, u.who.Name)
	request.Header.Set(keyHeader, u.who.Key)
	request.Header.Set(admissionHeader, u.who.Admission)
	answer, err := u.client.Do(request)
	if _, stranger := errors.AsType[*tls.CertificateVerificationError](err); stranger {
		return errUninvited
	} else if err != nil {
		return err
	}
	defer func() { _ = answer.Body.Close() }()
	switch answer.StatusCode {
	case http.StatusOK:
		return unpack(answer.Body, &into, u.store)
	case http.StatusGone:
		return errOver
	case http.StatusUnauthorized:
		return errUninvited
	case http.StatusUnprocessableEntity:
		var reasons schema.Refusal
		if err := unpack(answer.Body, &reasons, ""); err != nil || len(reasons) == 0 {
			return errors.Join(errors.New("the coordinator's refusal was cut off"), err)
		}
		return reasons
	}
	return schema.Refuse(schema.Because(schema.ClusterFailed, "runagent --version", "the coordinator answers %s: use the same version of runagent on both", answer.Status))
}

// send is for requests that can be repeated.
func (u uplink) send(ctx context.Context, route string, value any, blobs map[string]blob, into any) error {
	var since time.Time
	for {
		err := u.once(ctx, route, value, blobs, into)
		if _, refused := errors.AsType[schema.Refusal](err); err == nil || refused || errors.Is(err, errOver) || ctx.Err() != nil {
			return err
		} else if since.IsZero() {
			since = time.Now()
		} else if time.Since(since) > patience {
			return fmt.Errorf("the coordinator has not answered for %s: %w", patience, err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(500 * time.Millisecond):
		}
	}
}
