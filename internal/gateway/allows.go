package gateway

import (
	"cmp"
	"net/url"
)

// Allows reports whether a list of domains has the host and port of an http or https address.
func Allows(allow []string, to *url.URL) bool {
	found, _ := listed(allow, to.Hostname(), cmp.Or(to.Port(), map[string]string{"http": "80", "https": "443"}[to.Scheme]))
	return found
}
