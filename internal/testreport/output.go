package testreport

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/runagent/runagent/internal/lazy"
)

var errLongOutput = fmt.Errorf("the command printed more than the limit of %d MiB; make it print less", maxOutput>>20)

// colour matches a terminal's codes for styles, character sets and links.
var colour = lazy.Regexp(`\x1b(?:\[[0-9;?]*[A-Za-z]|\(B|\]8;[^\x07\x1b]*(?:\x07|\x1b\\))\x0f?`)

func withoutColour(text string) string {
	if !strings.Contains(text, "\x1b") {
		return text
	}
	return colour().ReplaceAllString(text, "")
}

// eachLine gives visit every line of a command's output, with no colour and no line ending.
func eachLine(output io.Reader, visit func(line string) error) error {
	if output == nil {
		return nil
	}
	if sized, ok := output.(interface{ Size() int64 }); ok && sized.Size() > maxOutput {
		return errLongOutput
	}
	limited := &io.LimitedReader{R: output, N: maxOutput + 1}
	lines := bufio.NewReaderSize(limited, maxLine)
	for continued := false; ; {
		data, more, err := lines.ReadLine()
		switch {
		case limited.N == 0:
			return errLongOutput
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("read the command's output: %w", err)
		}
		if !continued {
			line := strings.TrimPrefix(withoutColour(string(data)), "\uFEFF")
			if err := visit(strings.TrimRight(line, "\r")); err != nil {
				return err
			}
		}
		continued = more
	}
}

// A clip keeps the start and the end of a text of any length, which is all that an excerpt needs.
type clip struct{ text []byte }

func (c *clip) add(text string) {
	const half = 1024
	c.text = append(c.text, text...)
	if len(c.text) > 4*half {
		c.text = append(c.text[:half:half], c.text[len(c.text)-half:]...)
	}
}

func (c *clip) String() string {
	if c == nil {
		return ""
	}
	return string(c.text)
}
