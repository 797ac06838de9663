//go:build !linux

package pool

import "errors"

// supported is false where runagent cannot tell all that was done to a file.
const supported = false

func marksOf(int) (string, error) { return "", errors.ErrUnsupported }

func inUse(string) bool { return true }
