package schema

import (
	"fmt"
	"strings"
	"testing"
)

func BenchmarkRefusal(b *testing.B) {
	var keys strings.Builder
	for i := range 90000 {
		fmt.Fprintf(&keys, "k%d: 1\n", i)
	}
	for name, text := range map[string]string{
		"alias bomb":   aliasBomb(),
		"unknown keys": keys.String(),
		"wrong items":  work + "depends_on: [" + strings.Repeat("1,", 500000) + "]",
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := read("contract", "f", text); err == nil {
					b.Fatal("accepted")
				}
			}
		})
	}
}
