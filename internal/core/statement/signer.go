package statement

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/asn1"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"net"
	"os"
	"strings"
	"time"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/runagent/runagent/internal/envelope"
	"github.com/runagent/runagent/schema"
)

// Signer signs statements. Whatever holds its key, the signature is the plain one of that key's
// algorithm, which any reader of DSSE can verify.
type Signer struct {
	Key
	sign func(message []byte) (*ssh.Signature, error)
}

// OwnSigner signs with runagent's key.
func OwnSigner(key ed25519.PrivateKey) (*Signer, error) {
	signer, err := ssh.NewSignerFromKey(key)
	if err != nil {
		return nil, err
	}
	return signerOf(signer)
}

func signerOf(signer ssh.Signer) (*Signer, error) {
	key, err := keyOf(signer.PublicKey())
	return &Signer{Key: key, sign: func(message []byte) (*ssh.Signature, error) {
		if chooser, ok := signer.(ssh.AlgorithmSigner); ok && signer.PublicKey().Type() == ssh.KeyAlgoRSA {
			return chooser.SignWithAlgorithm(rand.Reader, message, ssh.KeyAlgoRSASHA256)
		}
		return signer.Sign(rand.Reader, message)
	}}, err
}

// SSHSigner signs with the private key in a file. For a public key, or a private one that has a
// passphrase, it asks the agent. As git does, it also finds the private key beside a .pub file.
func SSHSigner(file string) (*Signer, error) {
	text, err := ReadText(file)
	if err != nil {
		return nil, err
	}
	private, err := ssh.ParsePrivateKey([]byte(text))
	if err == nil {
		return signerOf(private)
	}
	public, _, _, _, notPublic := ssh.ParseAuthorizedKey([]byte(text))
	if locked, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok && locked.PublicKey != nil {
		public = locked.PublicKey
	} else if notPublic != nil {
		return nil, errors.New("it is no SSH key; for one in an old format with a passphrase, name its .pub file")
	}
	beside, _ := os.ReadFile(strings.TrimSuffix(file, ".pub")) // Without it, there is the agent.
	if private, err := ssh.ParsePrivateKey(beside); err == nil && bytes.Equal(private.PublicKey().Marshal(), public.Marshal()) {
		return signerOf(private)
	}
	key, err := keyOf(public)
	return &Signer{Key: key, sign: func(message []byte) (*ssh.Signature, error) { return askAgent(public, message) }}, err
}

// ReadText reads a small file that a person has saved.
func ReadText(file string) (string, error) {
	f, err := os.Open(file)
	if err != nil {
		return "", fmt.Errorf("it cannot be read: %w", errors.Unwrap(err))
	}
	defer func() { _ = f.Close() }()
	return schema.Text(file, f)
}

// agentTimeout leaves a person time to confirm the use of a key.
const agentTimeout = time.Minute

func askAgent(public ssh.PublicKey, message []byte) (*ssh.Signature, error) {
	socket := os.Getenv("SSH_AUTH_SOCK")
	if socket == "" {
		return nil, errors.New("the key needs ssh-agent, and SSH_AUTH_SOCK is not set: start one, and add the key with ssh-add")
	}
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return nil, fmt.Errorf("reach ssh-agent: %w", err)
	}
	defer func() { _ = conn.Close() }()
	if err := conn.SetDeadline(time.Now().Add(agentTimeout)); err != nil {
		return nil, err
	}
	var flags agent.SignatureFlags
	if public.Type() == ssh.KeyAlgoRSA {
		flags = agent.SignatureFlagRsaSha256
	}
	signature, err := agent.NewClient(conn).SignWithFlags(public, message, flags)
	if err != nil && len(message) > 255<<10 {
		return nil, fmt.Errorf("ssh-agent signs at most 256 KiB, and this statement has %d KiB: sign it with a key in a file", len(message)>>10)
	} else if err != nil {
		return nil, fmt.Errorf("ssh-agent did not sign with %s, so add that key with ssh-add: %w", ssh.FingerprintSHA256(public), err)
	}
	return signature, nil
}

// seal puts a payload in a signed envelope.
func (s *Signer) seal(payload []byte) ([]byte, error) {
	message := dsse.PAE(envelope.PayloadType, payload)
	signature, err := s.sign(message)
	if err != nil {
		return nil, err
	}
	plain := signature.Blob
	if strings.HasPrefix(signature.Format, "ecdsa-") {
		var pair struct{ R, S *big.Int }
		if err := ssh.Unmarshal(plain, &pair); err != nil {
			return nil, err
		}
		if plain, err = asn1.Marshal(pair); err != nil {
			return nil, err
		}
	}
	encoded := base64.StdEncoding.EncodeToString(plain)
	if !s.verifies(message, encoded) {
		return nil, fmt.Errorf("the signature of %s does not verify", s.Fingerprint)
	}
	data, err := json.Marshal(dsse.Envelope{
		PayloadType: envelope.PayloadType, Payload: base64.StdEncoding.EncodeToString(payload),
		Signatures: []dsse.Signature{{KeyID: s.Fingerprint, Sig: encoded}},
	})
	return append(data, '\n'), err
}
