package api

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/rogpeppe/go-internal/txtar"
)

// unmoved is the part of a small module that is the same before and after its package shop is split.
const unmoved = `
-- schema/schema.go --
package schema
type Reason struct{ Code string }
-- cmd/runagent/internal/call/call.go --
package call
type Answer struct{ OK bool }
-- cmd/runagent/internal/cli/cli.go --
package cli
import ("MODULE/cmd/runagent/internal/call"; "MODULE/shop")
type orderResult struct { call.Answer; Order *shop.Order }
`

const beforeMove = unmoved + `
-- shop/shop.go --
package shop
import ("time"; "MODULE/schema")
type Config struct{ Wait Delay }
type Delay time.Duration
func (Delay) MarshalText() ([]byte, error)
type Stage string
const Paid Stage = "paid"
type Size int
const ( Small Size = iota; Large )
type Till interface{ Config() Config }
type Item struct{ Name string }
type Order struct { Item; Stage Stage; Terms map[string]Config; Parts []*Order; note string }
func (o *Order) Refusals(c Config, now time.Time) []schema.Reason
func Open(c Config) *Order
-- post/post.go --
package post
import "MODULE/shop"
func Send(o *shop.Order)
`

const afterMove = unmoved + `
-- shop/shop.go --
package shop
import ("MODULE/internal/config"; "MODULE/internal/state")
type ( Config = config.Config; Delay = config.Delay )
type ( Stage = state.Stage; Size = state.Size; Till = state.Till; Item = state.Item; Order = state.Order )
const ( Paid = state.Paid; Small = state.Small; Large = state.Large )
func Open(c config.Config) *Order
-- post/post.go --
package post
import "MODULE/internal/state"
func Send(o *state.Order)
-- internal/config/config.go --
package config
import "time"
type Config struct{ Wait Delay }
type Delay time.Duration
func (Delay) MarshalText() ([]byte, error)
-- internal/state/state.go --
package state
import "MODULE/internal/config"
type Stage string
const Paid Stage = "paid"
type Size int
const ( Small Size = iota; Large )
type Till interface{ Config() config.Config }
type Item struct{ Name string }
type Order struct { Item; Stage Stage; Terms map[string]config.Config; Parts []*Order; note string }
type Ledger struct{ Total int }
func Sum(o *Order) Ledger
-- internal/state/rules.go --
package state
import ("time"; settings "MODULE/internal/config"; "MODULE/schema"; "example.invalid/sdk")
func (o *Order) Refusals(c settings.Config, now time.Time) []schema.Reason
`

func listArchive(t *testing.T, archive string) (lines, leaks listing) {
	files := fstest.MapFS{}
	for _, file := range txtar.Parse([]byte(strings.ReplaceAll(archive, "MODULE/", module))).Files {
		files[file.Name] = &fstest.MapFile{Data: file.Data}
	}
	src := readSource(t, files)
	lines = listing{}
	lines.answers(src)
	return lines, lines.goAPI(src)
}

func TestAliasIsListedAsTheTypeItself(t *testing.T) {
	before, _ := listArchive(t, beforeMove)
	for _, line := range []string{
		`go shop.Paid const Stage = "paid"`,
		"go shop.Order.Refusals pointer method(Config, time.Time) []schema.Reason",
		"go post.Send func(*shop.Order)",
		"answer order $.Order.Terms.*.Wait string",
	} {
		if !before[line] {
			t.Fatalf("%s is missing from:\n%s", line, before.without(nil))
		}
	}

	const lastMethod = "func (o *Order) Refusals"
	for _, test := range []struct {
		name              string
		old, edited       string // An edit to afterMove.
		gone, added, leak string
	}{
		{name: "the move alone"},
		{
			name: "a new method", old: lastMethod, edited: "func (Item) Price() int\n" + lastMethod,
			added: "go shop.Item.Price method() int",
		},
		{
			name: "a method removed", old: lastMethod, edited: "func (o *Order) refusals",
			gone: "go shop.Order.Refusals pointer method(Config, time.Time) []schema.Reason",
		},
		{
			name: "a field removed", old: "Stage Stage; ", edited: "",
			gone: "answer order $.Order.Stage string\ngo shop.Order.Stage field Stage",
		},
		{
			name: "a constant changed", old: `"paid"`, edited: `"settled"`,
			gone: `go shop.Paid const Stage = "paid"`, added: `go shop.Paid const Stage = "settled"`,
		},
		{
			name: "a method with a type that has no alias", old: lastMethod, edited: "func (Item) Book() Ledger\n" + lastMethod,
			added: "go shop.Item.Book method() state.Ledger", leak: "go shop.Item.Book uses state.Ledger",
		},
		{
			name: "a function with a type that has no alias", old: "func Send", edited: "func Bill(state.Ledger)\nfunc Send",
			added: "go post.Bill func(state.Ledger)", leak: "go post.Bill uses state.Ledger",
		},
		{
			name: "an unexported type", old: "func Send", edited: "type stamp int\nfunc Buy() stamp\nfunc Send",
			added: "go post.Buy func() stamp", leak: "go post.Buy uses stamp",
		},
		{
			name: "another module's type", old: lastMethod, edited: "func (Item) Pay(*sdk.Client)\n" + lastMethod,
			added: "go shop.Item.Pay method(*sdk.Client)", leak: "go shop.Item.Pay uses sdk.Client",
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			after, leaks := listArchive(t, strings.Replace(afterMove, test.old, test.edited, 1))
			if gone := before.without(after); gone != test.gone {
				t.Errorf("gone:\n%s\nwant:\n%s", gone, test.gone)
			}
			if added := after.without(before); added != test.added {
				t.Errorf("added:\n%s\nwant:\n%s", added, test.added)
			}
			if leak := leaks.without(nil); leak != test.leak {
				t.Errorf("not public:\n%s\nwant:\n%s", leak, test.leak)
			}
		})
	}
}
