package forge

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"unicode"
)

// statusError is a forge's refusal, with its own words for it.
type statusError struct {
	status  int
	message string
}

func (e *statusError) Error() string {
	message := oneLine(e.message)
	if message == "" {
		message = http.StatusText(e.status)
	}
	return fmt.Sprintf("the forge answered %d: %s", e.status, message)
}

func (e *statusError) Is(target error) bool {
	switch e.status {
	case http.StatusUnauthorized:
		return target == ErrUnauthorized
	case http.StatusForbidden:
		return target == ErrForbidden
	case http.StatusNotFound:
		return target == ErrNotFound
	}
	return false
}

// statusOf returns the status of the refusal that err wraps, or 0. A rate limit is no refusal.
func statusOf(err error) int {
	if e, ok := errors.AsType[*statusError](err); ok {
		return e.status
	}
	return 0
}

// plain drops the address that net/http puts in front of an error.
func plain(err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		return e.Err
	}
	return err
}

// oneLine makes a forge's text short, and safe to print on a terminal.
func oneLine(text string) string {
	const most = 200
	words := strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	line := []rune(strings.Join(words, " "))
	if len(line) > most {
		return string(line[:most]) + "..."
	}
	return string(line)
}
