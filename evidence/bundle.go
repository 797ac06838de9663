package evidence

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	intoto "github.com/in-toto/attestation/go/v1"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/runagent/runagent/internal/envelope"
)

// predicateType names the format of a [Bundle], and its version.
const predicateType = "https://github.com/runagent/runagent/bundle/v1"

// Bundle is one contract's records with what they cite. On disk it is the predicate of an in-toto
// Statement in a DSSE envelope. `runagent schema bundle` describes each key.
type Bundle struct {
	// Contract is the contract's id.
	Contract string `json:"contract"`
	// Home names the home repository, if that is one of the campaign's.
	Home string `json:"home,omitempty"`
	// Env is the campaign's `env`, if the contract is open and a check of it ran under another.
	Env *[]string `json:"env,omitempty"`
	// Unrecorded is the binding that the source had at the export, if that is not the one last recorded.
	Unrecorded string `json:"unrecorded,omitempty"`
	// Records is the contract's stream, byte for byte.
	Records string `json:"records"`
	// Objects are keyed by digest, and Logs by the id of a check's log.
	Objects map[string]Content `json:"objects"`
	Logs    map[string]Content `json:"logs"`
	// LargeLogs lists the logs of checks that go by hash alone.
	LargeLogs []string `json:"large_logs,omitempty"`
	// Subjects are those of the Statement.
	Subjects []Subject `json:"-"`
}

// Subject is one thing that a bundle is about, with its digests by algorithm.
type Subject struct {
	Name   string            `json:"name"`
	Digest map[string]string `json:"digest"`
}

// Content is a file in a bundle. JSON has it as text if it is UTF-8, and in base64 if not.
type Content []byte

type contentJSON struct {
	Text   string `json:"text,omitempty"`
	Base64 []byte `json:"base64,omitempty"`
}

// MarshalJSON returns {"text": ...} or {"base64": ...}.
func (c Content) MarshalJSON() ([]byte, error) {
	if utf8.Valid(c) {
		return json.Marshal(contentJSON{Text: string(c)})
	}
	return json.Marshal(contentJSON{Base64: c})
}

// UnmarshalJSON reverses [Content.MarshalJSON].
func (c *Content) UnmarshalJSON(data []byte) error {
	var in contentJSON
	if err := json.Unmarshal(data, &in); err != nil {
		return err
	}
	if in.Text != "" && in.Base64 != nil {
		return errors.New("a file has both text and base64")
	}
	*c = append(in.Base64, in.Text...)
	return nil
}

// statement keeps the predicate typed, which the library's own Statement cannot.
type statement struct {
	Type          string    `json:"_type"`
	Subject       []Subject `json:"subject"`
	PredicateType string    `json:"predicateType"`
	Predicate     *Bundle   `json:"predicate"`
}

func (s statement) validate() error {
	theirs := &intoto.Statement{Type: s.Type, PredicateType: s.PredicateType}
	if s.Predicate != nil {
		theirs.Predicate = &structpb.Struct{}
	}
	for _, subject := range s.Subject {
		theirs.Subject = append(theirs.Subject, &intoto.ResourceDescriptor{Name: subject.Name, Digest: subject.Digest})
	}
	if err := theirs.Validate(); err != nil {
		return err
	}
	if s.PredicateType != predicateType {
		return fmt.Errorf("the predicate type %.100q is unknown; this runagent reads %s", s.PredicateType, predicateType)
	}
	return nil
}

// Sign returns the bytes of the bundle's file. It refuses one that [OpenBundle] would find too large.
func (b *Bundle) Sign(ctx context.Context, key ed25519.PrivateKey) ([]byte, error) {
	s := statement{intoto.StatementTypeUri, b.Subjects, predicateType, b}
	if err := s.validate(); err != nil {
		return nil, err
	}
	payload, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	return seal(ctx, key, payload)
}

// OpenBundle reads a bundle's file, and parses its payload only if the public key in keyFile
// signed it. It returns that key's fingerprint too. Whether the contents agree is not checked here.
func OpenBundle(ctx context.Context, file, keyFile string) (b *Bundle, fingerprint string, err error) {
	payload, fingerprint, err := unseal(ctx, file, keyFile)
	if err != nil {
		return nil, "", err
	}
	var s statement
	decoder := json.NewDecoder(bytes.NewReader(payload))
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(&s); err == nil {
		err = errors.Join(s.validate(), envelope.AtEnd(decoder))
	}
	if err != nil {
		return nil, "", badFile(file, "not a bundle of a known version: %.300s", err)
	}
	s.Predicate.Subjects = s.Subject
	return s.Predicate, fingerprint, nil
}
