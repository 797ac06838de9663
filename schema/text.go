package schema

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/kballard/go-shellquote"
	"golang.org/x/text/encoding/unicode"
)

// maxSize is the most bytes that a file which people write may have.
const maxSize = 1 << 20

// Text reads a prompt file of at most 1 MiB: UTF-8, or UTF-16 with a byte order
// mark. It returns UTF-8 with no mark and LF line endings. file names r in a refusal.
func Text(file string, r io.Reader) (string, error) {
	text, err := readText(r)
	if p, ok := errors.AsType[problem](err); ok {
		return "", Refuse(p.reason(file, "${EDITOR:-vi} "+shellquote.Join(file)))
	}
	if err != nil {
		return "", fmt.Errorf("read %s: %w", file, err)
	}
	return text, nil
}

func readText(r io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxSize+1))
	switch {
	case errors.Is(err, syscall.EISDIR):
		return "", problem{1, "this is a folder; name a file in it"}
	case err != nil:
		return "", err
	case len(data) > maxSize:
		return "", problem{1, "the file is larger than the limit of 1 MiB; shorten it"}
	}
	if bytes.HasPrefix(data, []byte{0xFF, 0xFE}) || bytes.HasPrefix(data, []byte{0xFE, 0xFF}) {
		if data, err = fromUTF16(data); err != nil {
			return "", err
		}
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(string(data), "\uFEFF"))
	number := 0
	for line := range strings.Lines(text) {
		number++
		if strings.Contains(line, "\x00") {
			return "", problem{number, "a zero byte: the file is binary, UTF-32, or UTF-16 with no byte order mark; save it as UTF-8"}
		}
		if !utf8.ValidString(line) {
			return "", problem{number, "this line is not valid UTF-8; save the file as UTF-8"}
		}
	}
	return text, nil
}

// fromUTF16 encodes its result again, because the decoder replaces damage silently.
func fromUTF16(data []byte) ([]byte, error) {
	order := unicode.LittleEndian
	if data[0] == 0xFE {
		order = unicode.BigEndian
	}
	codec := unicode.UTF16(order, unicode.IgnoreBOM)
	text, decodeErr := codec.NewDecoder().Bytes(data)
	again, encodeErr := codec.NewEncoder().Bytes(text)
	if decodeErr != nil || encodeErr != nil || !bytes.Equal(again, data) {
		return nil, problem{1, "the file is damaged UTF-16; save it as UTF-8"}
	}
	return text, nil
}
