package evidence

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"
	"github.com/secure-systems-lab/go-securesystemslib/signerverifier"

	"github.com/runagent/runagent/internal/envelope"
	"github.com/runagent/runagent/schema"
)

const (
	// maxBundle leaves room for more than ten manifests of the Linux tree.
	maxBundle  = 256 << 20
	maxKeyFile = 1 << 20

	bundleHelp = "runagent verify-evidence --help"
)

// signer needs no private key to verify.
func signer(public ed25519.PublicKey, private ed25519.PrivateKey) (dsse.SignerVerifier, error) {
	id, err := dsse.SHA256KeyID(public)
	if err != nil {
		return nil, err
	}
	return signerverifier.NewED25519SignerVerifierFromSSLibKey(&signerverifier.SSLibKey{
		KeyID: id, KeyVal: signerverifier.KeyVal{Public: hex.EncodeToString(public), Private: hex.EncodeToString(private)},
	})
}

func seal(ctx context.Context, key ed25519.PrivateKey, payload []byte) ([]byte, error) {
	one, err := signer(key.Public().(ed25519.PublicKey), key)
	if err != nil {
		return nil, err
	}
	signers, err := dsse.NewEnvelopeSigner(one)
	if err != nil {
		return nil, err
	}
	signed, err := signers.SignPayload(ctx, envelope.PayloadType, payload)
	if err != nil {
		return nil, err
	}
	data, err := json.Marshal(signed)
	if len(data) >= maxBundle {
		return nil, schema.Refuse(schema.Because(schema.InvalidInput, "runagent export --help",
			"the bundle would have %d MiB, and the limit is %d MiB", len(data)>>20, maxBundle>>20))
	}
	return append(data, '\n'), err
}

// unseal returns the payload of an envelope that the key signed, and the key's fingerprint.
func unseal(ctx context.Context, file, keyFile string) (payload []byte, fingerprint string, err error) {
	var found schema.Findings
	key, err := readPublicKey(keyFile)
	found.Take(err)
	signed, err := readEnvelope(file)
	if found.Take(err); found.Err() != nil {
		return nil, "", found.Err()
	}
	one, err := signer(key, nil)
	if err != nil {
		return nil, "", err
	}
	verifier, err := dsse.NewEnvelopeVerifier(one)
	if err != nil {
		return nil, "", err
	}
	accepted, payload, err := verifier.VerifyAndDecode(ctx, signed)
	if err != nil {
		return nil, "", schema.Refuse(schema.Because(schema.SignatureInvalid, bundleHelp,
			"%s was altered, or was not signed with the key in %s: ask its author for the bundle and the output of `runagent key`",
			file, keyFile).About(file, keyFile))
	}
	if signed.PayloadType != envelope.PayloadType {
		return nil, "", badFile(file, "not a bundle: its payload has the type %.100q", signed.PayloadType)
	}
	return payload, accepted[0].KeyID, nil
}

func readPublicKey(file string) (ed25519.PublicKey, error) {
	data, err := readAtMost(file, maxKeyFile)
	if err != nil {
		return nil, err
	}
	if block, _ := pem.Decode(data); block != nil {
		parsed, _ := x509.ParsePKIXPublicKey(block.Bytes)
		if key, ok := parsed.(ed25519.PublicKey); ok {
			return key, nil
		}
	}
	return nil, badFile(file, "not an Ed25519 public key in PEM, as `runagent key` prints it")
}

func readEnvelope(file string) (*dsse.Envelope, error) {
	data, err := readAtMost(file, maxBundle)
	if err != nil {
		return nil, err
	}
	signed, err := envelope.Parse(data)
	if err != nil {
		return nil, badFile(file, "not a DSSE envelope, as `runagent export` writes it: %.300s", err)
	}
	return signed, nil
}

// readAtMost refuses a large regular file unread, and stops reading a pipe at the limit.
func readAtMost(file string, limit int64) ([]byte, error) {
	f, err := os.Open(file)
	if err != nil {
		return nil, badFile(file, "cannot be read: %v", errors.Unwrap(err))
	}
	defer func() { _ = f.Close() }()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() <= limit {
		data := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
		if _, err := data.ReadFrom(io.LimitReader(f, limit)); err != nil {
			return nil, badFile(file, "cannot be read: %v", errors.Unwrap(err))
		}
		if more, _ := f.Read(make([]byte, 1)); more == 0 {
			return data.Bytes(), nil
		}
	}
	return nil, badFile(file, "larger than the limit of %d MiB", limit>>20)
}

func badFile(file, format string, args ...any) error {
	return schema.Refuse(schema.Because(schema.InvalidInput, bundleHelp, "%s: %s", file, fmt.Sprintf(format, args...)).About(file))
}
