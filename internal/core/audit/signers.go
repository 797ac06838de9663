package audit

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"

	"github.com/runagent/runagent/internal/lazy"
)

// Signers are the people whose git signature counts. The zero value has nobody.
//
// git holds a key's dates against the commit's, which its signer chooses. Here they are held against the
// time of the audit: a key that has expired proves nothing, whenever it signed.
type Signers struct {
	// byKey has each key's principals by its fingerprint, and barred why a listed key does not count.
	byKey, barred map[string]string
	notes         []string
}

// principals matches the first field of a line, which may be quoted.
var principals = lazy.Regexp(`^("[^"]*"|\S+)\s+(.*)$`)

// Add reads an allowed-signers file, as ssh-keygen describes it.
func (s *Signers) Add(text string, now time.Time) error {
	if s.byKey == nil {
		s.byKey = map[string]string{}
		s.barred = map[string]string{}
	}
	for i, line := range strings.Split(text, "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		if err := s.addLine(line, now); err != nil {
			return fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	return nil
}

func (s *Signers) addLine(line string, now time.Time) error {
	fields := append(principals().FindStringSubmatch(line), "", "", "")
	key, _, options, _, err := ssh.ParseAuthorizedKey([]byte(fields[2]))
	if err != nil {
		return errors.New("write a name or an address, and then an SSH public key, as in `dev@example.com ssh-ed25519 AAAA...`")
	}
	who, barred := strings.Trim(fields[1], `"`), ""
	for _, option := range options {
		name, value, _ := strings.Cut(option, "=")
		value = strings.Trim(value, `"`)
		switch name = strings.ToLower(name); name {
		case "cert-authority":
			s.notes = append(s.notes, fmt.Sprintf("certificates are not read, so the authority for %.100q counts for nothing", who))
			return nil
		case "namespaces":
			if !allowsGit(value) {
				barred = "is not allowed to sign for git"
			}
		case "valid-after", "valid-before":
			limit, err := parseTime(value)
			if err != nil {
				return err
			} else if name == "valid-after" && now.Before(limit) || name == "valid-before" && now.After(limit) {
				barred = "is not valid now, and a commit's own date is not trusted"
			}
		default:
			return fmt.Errorf("the option %.40q is unknown", name)
		}
	}
	if fingerprint := ssh.FingerprintSHA256(key); barred != "" {
		s.barred[fingerprint] = fmt.Sprintf("the key of %s %s", who, barred)
	} else {
		s.byKey[fingerprint] = cmp.Or(s.byKey[fingerprint], who)
	}
	return nil
}

// allowsGit reads a list of patterns, in which ! excludes.
func allowsGit(patterns string) (allowed bool) {
	for pattern := range strings.SplitSeq(patterns, ",") {
		pattern, excludes := strings.CutPrefix(pattern, "!")
		if matches, _ := path.Match(pattern, "git"); matches && excludes {
			return false
		} else if matches {
			allowed = true
		}
	}
	return allowed
}

// parseTime reads YYYYMMDD[HHMM[SS]], which is local time unless Z follows.
func parseTime(text string) (time.Time, error) {
	digits, isUTC := strings.CutSuffix(strings.ToUpper(text), "Z")
	zone := time.Local
	if isUTC {
		zone = time.UTC
	}
	if n := len(digits); n == 8 || n == 12 || n == 14 {
		if parsed, err := time.ParseInLocation("20060102150405"[:n], digits, zone); err == nil {
			return parsed, nil
		}
	}
	return time.Time{}, fmt.Errorf("%.40q is no date: write YYYYMMDD", text)
}

// who returns the person whose signature a commit has. If it has a signature that does not count, problem
// says why. idLength is that of the repository's ids in hex, which decides the signature's header.
func (s Signers) who(commit string, idLength int) (person, problem string) {
	armored, signed := cutSignature(commit, idLength)
	if armored == "" {
		return "", ""
	} else if s.byKey == nil {
		return "", "it has a git signature, but no --signers was given"
	}
	signature, err := sshsig.Unarmor([]byte(armored))
	if err != nil {
		return "", "its git signature is not an SSH one"
	}
	fingerprint := ssh.FingerprintSHA256(signature.PublicKey)
	switch {
	case sshsig.Verify(strings.NewReader(signed), signature, signature.PublicKey, signature.HashAlgorithm, "git") != nil:
		return "", "its git signature does not verify"
	case s.byKey[fingerprint] == "":
		return "", cmp.Or(s.barred[fingerprint], "it is signed with "+fingerprint+", which --signers does not list")
	}
	return s.byKey[fingerprint], ""
}

// cutSignature splits a commit into its signature, and the text that was signed.
func cutSignature(commit string, idLength int) (signature, signed string) {
	name := "gpgsig "
	if idLength > 40 {
		name = "gpgsig-sha256 "
	}
	var inside, rest strings.Builder
	inHeaders, inSignature := true, false
	for line := range strings.Lines(commit) {
		inHeaders = inHeaders && line != "\n"
		switch {
		case inHeaders && strings.HasPrefix(line, name):
			inSignature = true
			inside.WriteString(line[len(name):])
		case inHeaders && inSignature && line[0] == ' ':
			inside.WriteString(line[1:])
		default:
			inSignature = false
			rest.WriteString(line)
		}
	}
	return inside.String(), rest.String()
}
