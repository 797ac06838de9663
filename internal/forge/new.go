package forge

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"
	"unicode"
)

// New checks the options and makes no request.
func New(o Options) (Forge, error) {
	o.Token = strings.TrimSpace(o.Token)
	o.Timeout = cmp.Or(o.Timeout, 30*time.Second)
	if err := o.check(); err != nil {
		return nil, err
	}
	if o.Kind == GitHub {
		return newGitHub(o, newClient(o.Timeout))
	}
	return newGitea(o, newClient(o.Timeout)), nil
}

func (o Options) check() error {
	app := o.AppID != 0 || len(o.AppKey) > 0
	switch {
	case o.Kind != GitHub && o.Kind != Gitea:
		return fmt.Errorf("the kind of forge is %q, but must be %s or %s", o.Kind, GitHub, Gitea)
	case o.Timeout < 0:
		return fmt.Errorf("the forge's timeout is %s, but must be positive", o.Timeout)
	case app && o.Kind != GitHub:
		return errors.New("only GitHub has Apps: give a token")
	case app && o.Token != "":
		return errors.New("both a token and an App are given for the forge: give one")
	case app && (o.AppID <= 0 || len(o.AppKey) == 0):
		return errors.New("an App needs both its id and its private key")
	case !app && o.Token == "":
		return errors.New("no token is given for the forge")
	case strings.ContainsFunc(o.Token, func(r rune) bool { return r <= ' ' || r > unicode.MaxASCII-1 }):
		return errors.New("the forge's token holds a space or another character that no token has")
	case o.URL == "" && o.Kind == GitHub:
		return nil
	}
	// The address is not quoted, as it may hold a password.
	u, err := url.Parse(o.URL)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" || u.User != nil || strings.ContainsAny(o.URL, "?#") {
		return errors.New("the forge's URL must look like https://HOST or https://HOST/PATH, with no user, password or query")
	}
	return nil
}
