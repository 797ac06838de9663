package statement

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/crypto/ssh"
)

// Key is a public key that can verify a statement: Ed25519, ECDSA, or RSA of at least 2,048 bits.
type Key struct {
	// Fingerprint is as `ssh-keygen -l` prints it.
	Fingerprint string
	public      crypto.PublicKey
}

func keyOf(public ssh.PublicKey) (Key, error) {
	plain, ok := public.(ssh.CryptoPublicKey)
	if !ok || public.Type() != ssh.KeyAlgoED25519 && public.Type() != ssh.KeyAlgoRSA && !strings.HasPrefix(public.Type(), "ecdsa-sha2-") {
		return Key{}, fmt.Errorf("a key of the type %s cannot sign statements: use an Ed25519, ECDSA or RSA key", public.Type())
	}
	if key, isRSA := plain.CryptoPublicKey().(*rsa.PublicKey); isRSA && key.N.BitLen() < 2048 {
		return Key{}, errors.New("an RSA key needs at least 2,048 bits")
	}
	return Key{Fingerprint: ssh.FingerprintSHA256(public), public: plain.CryptoPublicKey()}, nil
}

// PEM is the key as [ParseKeys] and cosign read it.
func (k Key) PEM() ([]byte, error) {
	der, err := x509.MarshalPKIXPublicKey(k.public)
	return pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}), err
}

// ParseKeys reads any number of public keys: in PEM, as `runagent key` prints one, or as the lines of SSH's .pub files.
func ParseKeys(text string) (keys []Key, err error) {
	if strings.Contains(text, "PRIVATE KEY-----") {
		return nil, errors.New("this is a private key: give the public one, which `runagent key` prints, or the .pub file of an SSH key")
	}
	var block []string
	for i, line := range strings.Split(text, "\n") {
		var public ssh.PublicKey
		switch line = strings.TrimSpace(line); {
		case strings.HasPrefix(line, "-----END "):
			public, err = parsePEM(strings.Join(append(block, line), "\n"))
			block = nil
		case strings.HasPrefix(line, "-----BEGIN ") || block != nil:
			block = append(block, line)
			continue
		case line == "" || line[0] == '#':
			continue
		default:
			public, err = parseSSH(line)
		}
		var key Key
		if err == nil {
			key, err = keyOf(public)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		keys = append(keys, key)
	}
	if len(keys) == 0 || block != nil {
		return nil, errors.New("it has no public key, or one that is cut short")
	}
	return keys, nil
}

var errNoKey = errors.New("not a public key in PEM, as `runagent key` prints it, nor a line of an SSH .pub file")

func parsePEM(text string) (ssh.PublicKey, error) {
	if block, _ := pem.Decode([]byte(text)); block != nil {
		if parsed, err := x509.ParsePKIXPublicKey(block.Bytes); err == nil {
			return ssh.NewPublicKey(parsed)
		}
	}
	return nil, errNoKey
}

// parseSSH refuses a line with options, as they would limit the key in ways that nothing here enforces.
func parseSSH(line string) (ssh.PublicKey, error) {
	public, _, options, _, err := ssh.ParseAuthorizedKey([]byte(line))
	if err != nil {
		return nil, errNoKey
	} else if len(options) > 0 {
		return nil, errors.New("something stands before the key: an allowed-signers file goes with --signers")
	}
	return public, nil
}

func (k Key) verifies(message []byte, encoded string) bool {
	signature, err := base64.StdEncoding.Strict().DecodeString(encoded)
	if err != nil {
		return false
	}
	sum256 := sha256.Sum256(message)
	switch public := k.public.(type) {
	case ed25519.PublicKey:
		return ed25519.Verify(public, message, signature)
	case *rsa.PublicKey:
		return rsa.VerifyPKCS1v15(public, crypto.SHA256, sum256[:], signature) == nil
	case *ecdsa.PublicKey: // SSH picks the hash by the curve.
		sum384, sum512 := sha512.Sum384(message), sha512.Sum512(message)
		return ecdsa.VerifyASN1(public, map[int][]byte{256: sum256[:], 384: sum384[:], 521: sum512[:]}[public.Params().BitSize], signature)
	}
	return false
}
