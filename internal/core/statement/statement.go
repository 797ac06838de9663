// Package statement is the signed word that a step of a repository's history was checked and approved, and
// the branch on which such statements travel. It knows nothing of campaigns.
package statement

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/envelope"
	"github.com/runagent/runagent/internal/git"
)

const (
	statementType = "https://in-toto.io/Statement/v1"
	// PredicateType names the format of a [Statement], and its version.
	PredicateType = "https://github.com/runagent/runagent/landing/v1"
)

// Statement is about one promotion. On disk it is the predicate of an in-toto Statement in a DSSE envelope.
// It is made to be published, so it has no prompt, command, log or path of the signer's machine.
// `runagent schema statement` describes each key.
type Statement struct {
	Contract       string `json:"contract"`
	ContractDigest string `json:"contract_digest"`
	// Time is the signer's word, and decides nothing.
	Time      time.Time   `json:"time"`
	Criteria  []Criterion `json:"criteria"`
	Workers   []Actor     `json:"workers"`
	Reviewers []Actor     `json:"reviewers"`
	// Bundle names the file that `runagent export` writes.
	Bundle Digests `json:"bundle"`
	Steps  []Step  `json:"steps"`
}

// Digests are those of one file, in hex.
type Digests struct {
	SHA256 string `json:"sha256"`
	BLAKE3 string `json:"blake3"`
}

// Criterion is how one of the contract's criteria was met.
type Criterion struct {
	ID string `json:"id"`
	// Result is "passed" for a command, and "reviewed" for one that has none.
	Result      string `json:"result"`
	TestsPassed int    `json:"tests_passed,omitempty"`
	Flaky       bool   `json:"flaky,omitempty"`
}

// Actor is a role or a person.
type Actor struct {
	Role   string `json:"role,omitempty"`
	Runner string `json:"runner,omitempty"`
	// Model is the one that the agent's stream stated, if it did.
	Model  string `json:"model,omitempty"`
	Person string `json:"person,omitempty"`
}

func (a Actor) String() string {
	switch {
	case a.Role == "":
		return a.Person
	case a.Runner == "":
		return fmt.Sprintf("%s (as %s)", a.Person, a.Role)
	case a.Model == "":
		return fmt.Sprintf("%s (%s, model unknown)", a.Role, a.Runner)
	}
	return fmt.Sprintf("%s (%s, %s)", a.Role, a.Runner, a.Model)
}

// Step leads one repository from one tree to another.
type Step struct {
	Repo   string `json:"repo"`
	Branch string `json:"branch"`
	// Root is the oldest first parent of Before, which tells this repository from another with the same files.
	Root    string   `json:"root"`
	Before  Point    `json:"before"`
	After   Point    `json:"after"`
	Changes []Change `json:"changes"`
	// ByLines says that the reviewed change was merged by lines with another, and ByHand that a person
	// merged it, and it was checked in their own checkout. Then the step is not exactly what was approved, or checked.
	ByLines bool `json:"by_lines,omitempty"`
	ByHand  bool `json:"by_hand,omitempty"`
}

// Point is a tree and its commit. A tree that a person was still to commit has none.
type Point struct {
	Commit string `json:"commit,omitempty"`
	Tree   string `json:"tree"`
}

// Change is what a step does to one path. A side that lacks the path has no mode and no blob.
// A submodule's blob is its pin.
type Change struct {
	Path    evidence.Path `json:"path"`
	OldMode string        `json:"old_mode,omitempty"`
	OldBlob string        `json:"old_blob,omitempty"`
	NewMode string        `json:"new_mode,omitempty"`
	NewBlob string        `json:"new_blob,omitempty"`
}

// ChangesOf converts git's changes.
func ChangesOf(files []git.FileChange) []Change {
	changes := make([]Change, len(files))
	for i, file := range files {
		changes[i].Path = evidence.Path(file.Path)
		changes[i].OldMode, changes[i].OldBlob, _ = strings.Cut(file.Before, " ")
		changes[i].NewMode, changes[i].NewBlob, _ = strings.Cut(file.After, " ")
	}
	return changes
}

// FileChanges reverses [ChangesOf].
func (s Step) FileChanges() []git.FileChange {
	files := make([]git.FileChange, len(s.Changes))
	for i, c := range s.Changes {
		files[i] = git.FileChange{
			Path: string(c.Path), Before: strings.TrimSpace(c.OldMode + " " + c.OldBlob), After: strings.TrimSpace(c.NewMode + " " + c.NewBlob),
		}
	}
	return files
}

// ChangeID is the same for two lists of changes only if they have the same paths, modes and blobs. It sorts them.
func ChangeID(changes []git.FileChange) (id [sha256.Size]byte) {
	slices.SortFunc(changes, func(a, b git.FileChange) int { return strings.Compare(a.Path, b.Path) })
	hash := sha256.New()
	for _, c := range changes {
		_, _ = fmt.Fprintf(hash, "%d %d %d %s%s%s", len(c.Path), len(c.Before), len(c.After), c.Path, c.Before, c.After)
	}
	hash.Sum(id[:0])
	return id
}

// inToto is a Statement as it is signed.
type inToto struct {
	Type          string             `json:"_type"`
	Subject       []evidence.Subject `json:"subject"`
	PredicateType string             `json:"predicateType"`
	Predicate     *Statement         `json:"predicate"`
}

// Sign returns the bytes of the statement's file. It fails for one that [Read] would find too large.
func (s *Statement) Sign(signer *Signer) ([]byte, error) {
	signed := inToto{Type: statementType, PredicateType: PredicateType, Predicate: s}
	for _, step := range s.Steps {
		digests := map[string]string{"gitTree": step.After.Tree}
		if step.After.Commit != "" {
			digests["gitCommit"] = step.After.Commit
		}
		signed.Subject = append(signed.Subject, evidence.Subject{Name: step.Repo, Digest: digests})
	}
	payload, err := json.Marshal(signed)
	if err != nil {
		return nil, err
	}
	data, err := signer.seal(payload)
	if len(data) > MaxSize {
		return nil, fmt.Errorf("the statement would have %d MiB, and the limit is %d MiB", len(data)>>20, MaxSize>>20)
	}
	return data, err
}

// Opened is a file that has the form of a statement. Unless Verified is set, it is anyone's word.
type Opened struct {
	*Statement
	// Signer is the fingerprint of the key that it names, and Known says that this is one of the keys.
	Signer          string
	Known, Verified bool
}

// maxUnverified bounds what is decoded of anyone's word. A list of empty objects takes a hundred times its size in memory.
const maxUnverified = 256 << 10

// Open parses a statement's file, and tries the keys on it. It fails for anything else, such as a later version.
func Open(data []byte, keys []Key) (Opened, error) {
	signed, err := envelope.Parse(data)
	if err != nil {
		return Opened{}, err
	}
	payload, err := signed.DecodeB64Payload()
	if err != nil {
		return Opened{}, err
	}
	var opened Opened
	for _, signature := range signed.Signatures {
		i := slices.IndexFunc(keys, func(key Key) bool { return key.Fingerprint == signature.KeyID })
		if i >= 0 || !opened.Known {
			opened.Signer = signature.KeyID
			opened.Known = i >= 0
		}
		if opened.Verified = i >= 0 && keys[i].verifies(dsse.PAE(signed.PayloadType, payload), signature.Sig); opened.Verified {
			break
		}
	}
	if !opened.Verified && len(payload) > maxUnverified {
		return Opened{}, fmt.Errorf("it has more than %d KiB, and no signature by a trusted key; it names %.60q", maxUnverified>>10, opened.Signer)
	}
	var content inToto
	if err := json.Unmarshal(payload, &content); err != nil {
		return Opened{}, err
	}
	if signed.PayloadType != envelope.PayloadType || content.Type != statementType || content.PredicateType != PredicateType ||
		content.Predicate == nil || len(content.Predicate.Contract) > 64 {
		return Opened{}, errors.New("it is no statement of a version that this runagent knows")
	}
	opened.Statement = content.Predicate
	return opened, nil
}

// sigstoreBundle is the least that cosign reads.
type sigstoreBundle struct {
	MediaType            string `json:"mediaType"`
	VerificationMaterial struct {
		PublicKey struct {
			Hint string `json:"hint"`
		} `json:"publicKey"`
	} `json:"verificationMaterial"`
	Envelope json.RawMessage `json:"dsseEnvelope"`
}

const sigstoreType = "application/vnd.dev.sigstore.bundle.v0.3+json"

// ForSigstore wraps a statement's file as a Sigstore bundle. The signature stays the same.
func ForSigstore(signed []byte, key Key) ([]byte, error) {
	bundle := sigstoreBundle{MediaType: sigstoreType, Envelope: signed}
	bundle.VerificationMaterial.PublicKey.Hint = key.Fingerprint
	data, err := json.Marshal(bundle)
	return append(data, '\n'), err
}

// IsForSigstore reports whether [ForSigstore] could have written content, for this contract.
func IsForSigstore(content []byte, contract string) bool {
	var bundle sigstoreBundle
	if json.Unmarshal(content, &bundle) != nil || bundle.MediaType != sigstoreType {
		return false
	}
	opened, err := Open(bundle.Envelope, nil)
	return err == nil && opened.Contract == contract
}
