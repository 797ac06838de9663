package evidence

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
)

const (
	pinnedHeader = "runagent-manifest 2 blake3\n"
	pinPrefix    = "pin:"
)

// Pin is the commit that a tree names for one of its submodules. A [Manifest] holds only files, so
// pins are kept beside it, sorted by path.
type Pin struct {
	Path Path `json:"path"`
	// Commit is git's id in lowercase hex: 40 digits, or 64 in a SHA-256 repository.
	Commit string `json:"commit"`
}

// EncodeWithPins returns the text of version 2, which is that of [Manifest.Encode] under another
// first line, followed by one line for each pin:
//
//	runagent-manifest 2 blake3
//	STATE PATH
//	...
//	pin:COMMIT PATH
//	...
//
// Without pins it returns version 1, so that a tree has one text.
func (m Manifest) EncodeWithPins(pins []Pin) []byte {
	text := m.Encode()
	if len(pins) > 0 {
		copy(text, pinnedHeader) // The two first lines have the same length.
	}
	for _, pin := range pins {
		text = append(text, pinPrefix+pin.Commit+" "...)
		text = append(appendEscaped(text, string(pin.Path)), '\n')
	}
	return text
}

// DigestWithPins returns the [Digest] of [Manifest.EncodeWithPins].
func (m Manifest) DigestWithPins(pins []Pin) string {
	if len(pins) == 0 {
		return m.Digest()
	}
	return Digest(m.EncodeWithPins(pins))
}

// ParsePins returns the pins in what [Manifest.EncodeWithPins] wrote: none if that is version 1.
// [ParseManifest] reads the files.
func ParsePins(data []byte) ([]Pin, error) {
	_, pins, err := splitManifest(data)
	return pins, err
}

// splitManifest returns the lines about files, still unread, and the pins.
func splitManifest(data []byte) (files []byte, pins []Pin, err error) {
	if files, isVersion1 := bytes.CutPrefix(data, []byte(manifestHeader)); isVersion1 {
		return files, nil, nil
	}
	start := bytes.Index(data, []byte("\n"+pinPrefix)) + 1
	if !bytes.HasPrefix(data, []byte(pinnedHeader)) || start == 0 {
		return nil, nil, errors.New("not a manifest of a known version: its first line must be " +
			strings.TrimSpace(manifestHeader) + ", or name version 2 if it has pins")
	}
	for line := range strings.Lines(string(data[start:])) {
		pin, ok := parsePin(line)
		if !ok {
			return nil, nil, fmt.Errorf("pin %d of the manifest is malformed", len(pins)+1)
		}
		pins = append(pins, pin)
	}
	return data[len(pinnedHeader):start], pins, checkPins(pins)
}

func parsePin(line string) (Pin, bool) {
	line, isPin := strings.CutPrefix(line, pinPrefix)
	line, isWhole := strings.CutSuffix(line, "\n")
	commit, escaped, _ := strings.Cut(line, " ")
	path, isCanonical := unescape(escaped)
	return Pin{Path: path, Commit: commit}, isPin && isWhole && isCanonical
}

// checkPins returns why no tree could have these pins.
func checkPins(pins []Pin) error {
	for i, pin := range pins {
		isCommit := (len(pin.Commit) == 40 || len(pin.Commit) == 64) && strings.Trim(pin.Commit, hexDigits) == ""
		if !pin.Path.valid() || !isCommit {
			return fmt.Errorf("a manifest cannot pin %q to %q", pin.Path, pin.Commit)
		}
		if i > 0 && pin.Path <= pins[i-1].Path {
			return fmt.Errorf("the pin of %q is repeated or out of order", pin.Path)
		}
	}
	return nil
}
