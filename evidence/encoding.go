package evidence

import (
	"bufio"
	"encoding/hex"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/zeebo/blake3"
)

const (
	manifestHeader = "runagent-manifest 1 blake3\n"
	hexDigits      = "0123456789abcdef"
)

// Encode returns the manifest's one canonical text:
//
//	runagent-manifest 1 blake3
//	STATE PATH
//	...
//
// Every line ends in a newline, and the entries are in the byte order of their unescaped paths.
// STATE is the [Entry.State]. In PATH, a backslash, a byte below 0x20, 0x7f and any byte that is
// not part of valid UTF-8 are written as \xNN in lowercase hex. Nothing else is escaped.
func (m Manifest) Encode() []byte {
	size := len(manifestHeader)
	for i := range m {
		size += stateLength + len(m[i].Path) + 2
	}
	text := append(make([]byte, 0, size), manifestHeader...)
	for i := range m {
		text = m[i].appendLine(text)
	}
	return text
}

// Digest returns the [Digest] of [Manifest.Encode], without building the whole text.
func (m Manifest) Digest() string {
	hasher, text := blake3.New(), []byte(manifestHeader)
	for i := range m {
		if text = m[i].appendLine(text); len(text) >= 64<<10 {
			_, _ = hasher.Write(text)
			text = text[:0]
		}
	}
	_, _ = hasher.Write(text)
	return hex.EncodeToString(hasher.Sum(nil))
}

func (e Entry) appendLine(b []byte) []byte {
	return append(appendEscaped(append(e.appendState(b), ' '), string(e.Path)), '\n')
}

// plainASCII reports whether name needs no look at escapes, as nearly every name does not.
func plainASCII(name string) bool {
	for i := range len(name) {
		if c := name[i]; c < 0x20 || c >= 0x7f || c == '\\' {
			return false
		}
	}
	return true
}

func appendEscaped(b []byte, name string) []byte {
	if plainASCII(name) {
		return append(b, name...)
	}
	for name != "" {
		r, size := utf8.DecodeRuneInString(name)
		if r < 0x20 || r == 0x7f || r == '\\' || r == utf8.RuneError && size == 1 {
			b = append(b, '\\', 'x', hexDigits[name[0]>>4], hexDigits[name[0]&15])
		} else {
			b = append(b, name[:size]...)
		}
		name = name[size:]
	}
	return b
}

// unescape reverses appendEscaped, and fails on any other spelling of the same path.
func unescape(text string) (Path, bool) {
	if plainASCII(text) {
		return Path(text), true
	}
	parts := strings.Split(text, `\x`)
	name := []byte(parts[0])
	for _, part := range parts[1:] {
		if len(part) < 2 {
			return "", false
		}
		name = append(append(name, hexValues[part[0]]<<4|hexValues[part[1]]), part[2:]...)
	}
	return Path(name), string(appendEscaped(nil, string(name))) == text
}

// hexValues maps a lowercase hex digit to its value, and any other byte to 0xff.
var hexValues = func() (values [256]byte) {
	for c := range values {
		values[c] = byte(strings.IndexByte(hexDigits, byte(c)))
	}
	return values
}()

func (e *Entry) parseState(state string) bool {
	if len(state) != stateLength {
		return false
	}
	var seen byte
	for i := range e.sum {
		high, low := hexValues[state[5+2*i]], hexValues[state[6+2*i]]
		e.sum[i], seen = high<<4|low, seen|high|low
	}
	i := slices.Index(kindPrefixes[:], state[:5])
	e.kind = kind(i)
	return i > 0 && seen < 16
}

// ParseManifest returns the files in what [Manifest.Encode] or [Manifest.EncodeWithPins] wrote, and
// reads nothing else. It refuses an unknown version, entries out of order, and a path that is
// absolute, not clean, in .git or beneath a file.
func ParseManifest(data []byte) (Manifest, error) {
	files, _, err := splitManifest(data)
	if err != nil {
		return nil, err
	}
	text := string(files)
	m := make(Manifest, 0, min(strings.Count(text, "\n"), len(text)/stateLength))
	for text != "" {
		var line string
		var entry Entry
		var ok bool
		line, text, ok = strings.Cut(text, "\n")
		if ok = ok && len(line) > stateLength && line[stateLength] == ' ' && entry.parseState(line[:stateLength]); ok {
			entry.Path, ok = unescape(line[stateLength+1:])
		}
		if !ok {
			return nil, fmt.Errorf("line %d of the manifest is malformed", len(m)+2)
		}
		m = append(m, entry)
	}
	if err := m.check(); err != nil {
		return nil, err
	}
	return m, nil
}

// WriteChecksums writes the regular files as "b3sum --check" reads them. That format cannot spell
// a name that is not UTF-8: like b3sum, this writes U+FFFD there, and the line will not verify.
func (m Manifest) WriteChecksums(w io.Writer) error {
	out, escaper := bufio.NewWriterSize(w, 64<<10), strings.NewReplacer(`\`, `\\`, "\n", `\n`)
	for i := range m {
		if m[i].kind == kindLink {
			continue
		}
		line, name := out.AvailableBuffer(), strings.ToValidUTF8(string(m[i].Path), "\uFFFD")
		if name == "-" { // To b3sum that is standard input.
			name = "./-"
		}
		if strings.ContainsAny(name, "\\\n") {
			line, name = append(line, '\\'), escaper.Replace(name)
		}
		line = append(append(hex.AppendEncode(line, m[i].sum[:]), "  "...), name...)
		if _, err := out.Write(append(line, '\n')); err != nil {
			return err
		}
	}
	return out.Flush()
}
