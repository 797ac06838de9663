package config

import (
	"time"

	"github.com/xhit/go-str2duration/v2"
)

// Duration is written as in Go, with "d" for days too: 90s, 30m, 7d.
type Duration time.Duration

// UnmarshalText reads a duration. One that cannot be held reads as zero, which [Parse] refuses
// with its line.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, _ := str2duration.ParseDuration(string(text))
	*d = Duration(parsed)
	return nil
}

// MarshalText writes what [Duration.UnmarshalText] reads.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

func (d Duration) String() string { return str2duration.String(time.Duration(d)) }
