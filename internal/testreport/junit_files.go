package testreport

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/runagent/runagent/internal/lazy"
)

var (
	declaredEncoding = lazy.Regexp(`^\s*<\?xml[^>]*\sencoding\s*=\s*["']([^"']{1,40})["']`)
	characterNumber  = lazy.Regexp(`&#(?:x[0-9A-Fa-f]+|[0-9]+);`)
)

// An xmlFile is a report that was seen to be a regular file.
type xmlFile struct {
	path string
	info fs.FileInfo
}

// shown names a file for a person, who knows the report's path only as the variable.
func shown(report, path string) string {
	return "$" + Variable + strings.ToValidUTF8(strings.TrimPrefix(path, report), "\uFFFD")
}

// xmlFiles returns the report, or the XML files beneath it. It follows no symlink.
func xmlFiles(report string) ([]xmlFile, error) {
	var files []xmlFile
	var entries, size int64
	err := filepath.WalkDir(report, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case path == report && errors.Is(err, fs.ErrNotExist):
			return fmt.Errorf("the command wrote no report; it must write JUnit XML to $%s", Variable)
		case err != nil:
			return err
		}
		if entries++; entries > maxFiles+1 {
			return fmt.Errorf("$%s holds more than the limit of %d files and folders", Variable, maxFiles)
		}
		if entry.IsDir() || path != report && !strings.EqualFold(filepath.Ext(path), ".xml") {
			return nil
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if !info.Mode().IsRegular() {
			return fmt.Errorf("%s is not a regular file; write the report itself there, not a link or a pipe", shown(report, path))
		}
		if info.Size() > maxXML-size {
			return fmt.Errorf("the report is larger than the limit of %d MiB; leave the tests' output out of it", maxXML>>20)
		}
		size += info.Size()
		files = append(files, xmlFile{path, info})
		return nil
	})
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("the folder $%s has no file that ends in .xml", Variable)
	}
	return files, err
}

// read returns the bytes of the very file that was seen, whatever has taken its place.
func (f xmlFile) read() ([]byte, error) {
	file, err := os.OpenFile(f.path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	if now, err := file.Stat(); err != nil || !os.SameFile(now, f.info) || now.Size() != f.info.Size() {
		return nil, errors.New("it changed after the command ended")
	}
	data := make([]byte, f.info.Size())
	_, err = io.ReadFull(file, data)
	return data, err
}

// xmlText decodes a file to UTF-8, and takes out the characters that XML forbids and runners leave in.
func xmlText(data []byte) (string, error) {
	encoding := unicode.UTF8
	// A declaration that reads as ASCII is not in UTF-16, whatever it says.
	if match := declaredEncoding().FindSubmatch(data); match != nil && !bytes.HasPrefix(bytes.ToLower(match[1]), []byte("utf")) {
		var err error
		if encoding, err = htmlindex.Get(string(match[1])); err != nil {
			return "", fmt.Errorf("its encoding, %q, is unknown; write it in UTF-8", match[1])
		}
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(encoding.NewDecoder()), data)
	if err != nil {
		return "", err
	}
	text := characterNumber().ReplaceAllStringFunc(string(data), func(reference string) string {
		digits, base := reference[2:len(reference)-1], 10
		if digits[0] == 'x' {
			digits, base = digits[1:], 16
		}
		// A number that is too large comes back as the largest, which is no character either.
		if code, _ := strconv.ParseInt(digits, base, 32); forbiddenInXML(rune(code)) {
			return string(rune(code))
		}
		return reference
	})
	return strings.Map(func(r rune) rune {
		if forbiddenInXML(r) {
			return '\uFFFD'
		}
		return r
	}, withoutColour(escapeStrayEnds(text))), nil
}

// escapeStrayEnds escapes each "]]>" that ends no CDATA section. Node writes them as they are in an error's message.
func escapeStrayEnds(text string) string {
	if !strings.Contains(text, "]]>") {
		return text
	}
	var escaped strings.Builder
	for piece := range strings.SplitAfterSeq(text, "]]>") {
		if start, ends := strings.CutSuffix(piece, ">"); ends && strings.HasSuffix(start, "]]") &&
			!strings.Contains(piece, "<![CDATA[") {
			piece = start + "&gt;"
		}
		escaped.WriteString(piece)
	}
	return escaped.String()
}

func forbiddenInXML(r rune) bool {
	return r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0xFFFE || r == 0xFFFF || !utf8.ValidRune(r)
}
