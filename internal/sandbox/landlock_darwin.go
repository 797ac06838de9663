package sandbox

import (
	"errors"
	"os"
)

var errNoLandlock = errors.New("macOS has no Landlock")

// Available says why there is no confinement here.
func Available() (name string, err error) { return "", errNoLandlock }

func ruleset(Policy) (*os.File, error) { return nil, errNoLandlock }
