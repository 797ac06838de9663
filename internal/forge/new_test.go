package forge

import (
	"strings"
	"testing"
)

func TestNewRefuses(t *testing.T) {
	for want, o := range map[string]Options{
		"must be github or gitea": {Kind: "gitlab", Token: "hush"},
		"no token":                {Kind: GitHub, Token: " \n"},
		"holds a space":           {Kind: GitHub, Token: "hush\nhush"},
		"give one":                {Kind: GitHub, Token: "hush", AppID: 1},
		"both its id":             {Kind: GitHub, AppID: 1},
		"not an RSA private key":  {Kind: GitHub, AppID: 1, AppKey: []byte("hush")},
		"only GitHub":             {Kind: Gitea, AppID: 1, AppKey: []byte("hush")},
		"must be positive":        {Kind: GitHub, Token: "hush", Timeout: -1},
		"must look like":          {Kind: Gitea, Token: "hush"},
		"no user, password":       {Kind: GitHub, Token: "hush", URL: "https://me:hush@forge.invalid"},
		"https://HOST":            {Kind: GitHub, Token: "hush", URL: "forge.invalid"},
	} {
		if _, err := New(o); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("got %v, want %q and no secret", err, want)
		}
	}
}

func TestNewGitHubAddresses(t *testing.T) {
	for want, addresses := range map[string][]string{
		"https://github.com https://api.github.com/":                    {"", "https://github.com/", "https://API.github.com", "http://www.github.com"},
		"https://acme.ghe.com https://api.acme.ghe.com/":                {"https://acme.ghe.com", "https://api.acme.ghe.com/"},
		"https://git.invalid:8443 https://git.invalid:8443/api/v3/":     {"https://git.invalid:8443", "https://git.invalid:8443/api/v3", "https://git.invalid:8443/api/v3/"},
		"https://api.corp.invalid https://api.corp.invalid/api/v3/":     {"https://api.corp.invalid"},
		"https://github.com.invalid https://github.com.invalid/api/v3/": {"https://github.com.invalid"},
	} {
		for _, address := range addresses {
			f, err := New(Options{Kind: GitHub, URL: address, Token: "made-up\n"})
			if err != nil {
				t.Fatal(err)
			}
			if g := f.(*gitHub); g.web+" "+g.user.BaseURL() != want {
				t.Errorf("%q: got %s %s, want %s", address, g.web, g.user.BaseURL(), want)
			}
		}
	}
}
