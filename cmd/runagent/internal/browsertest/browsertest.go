// Package browsertest uses the board from a test, in a real Chromium.
package browsertest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/runagent/runagent/cmd/runagent/internal/clitest"
)

// patience is how long a page gets for one step.
const patience = time.Minute

// Browser is one tab of headless Chromium.
type Browser struct {
	testing.TB
	ctx context.Context

	mu sync.Mutex
	// requests are the addresses that pages asked for. errors has what a script threw, and what
	// a page's security policy had to block.
	requests, errors []string
}

// New starts Chromium with an empty profile, or skips the test.
func New(t testing.TB) *Browser {
	t.Helper()
	return NewIn(t, t.TempDir())
}

// NewIn is [New] with the profile in a given folder.
func NewIn(t testing.TB, profile string) *Browser {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("chromium is not installed")
	}
	b, home := &Browser{TB: t}, t.TempDir()
	ctx, cancel := context.WithTimeout(context.Background(), 15*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.UserDataDir(profile), chromedp.NoInheritEnv, chromedp.Env(clitest.CleanEnv(home, home)...),
		chromedp.DisableGPU, chromedp.WindowSize(1280, 900), chromedp.WSURLReadTimeout(time.Minute),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		// No name resolves, so that neither a page nor Chromium itself can leave the machine.
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	t.Cleanup(cancel)
	b.ctx, cancel = chromedp.NewContext(ctx, chromedp.WithListener(b.hear))
	t.Cleanup(cancel)
	if err := chromedp.Do(b.ctx); err != nil { // The browser lasts as long as the context that starts it.
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = chromedp.Cancel(b.ctx) }) // An orderly end, before its folders go.
	return b
}

func (b *Browser) hear(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch e := event.(type) {
	case *network.EventRequestWillBeSent:
		b.requests = append(b.requests, e.Request.URL)
	case *runtime.EventExceptionThrown:
		b.errors = append(b.errors, fmt.Sprint(e.ExceptionDetails.Text, e.ExceptionDetails.Exception))
	case *log.EventEntryAdded:
		if e.Entry.Source == "security" {
			b.errors = append(b.errors, e.Entry.Text)
		}
	}
}

// KeptTo fails if, since the last call, a page had an error or asked for anything but home.
func (b *Browser) KeptTo(home string) {
	b.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	if !slices.Contains(b.requests, home) {
		b.Errorf("no request for %s was heard", home)
	}
	for _, url := range b.requests {
		if !strings.HasPrefix(url, home) && !strings.HasPrefix(url, "data:") {
			b.Errorf("the page asked for %s", url)
		}
	}
	if b.errors != nil {
		b.Errorf("the page had errors: %q", b.errors)
	}
	b.requests, b.errors = nil, nil
}

// Do takes the steps, which must succeed.
func (b *Browser) Do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		b.Fatal(err)
	}
}

// Eval gives the value of a JavaScript expression as a string.
func (b *Browser) Eval(format string, args ...any) string {
	b.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+fmt.Sprintf(format, args...)+")"))
	if err != nil {
		b.Fatal(err)
	}
	return value
}

// Count gives the number of elements that match.
func (b *Browser) Count(selector string) string {
	b.Helper()
	return b.Eval(`document.querySelectorAll(%q).length`, selector)
}

// Shows waits until the visible elements that match have, between them, each of the texts, and none that begins with "!".
func (b *Browser) Shows(selector string, texts ...string) {
	b.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		got := b.Eval(`[...document.querySelectorAll(%q)].filter((e) => e.checkVisibility()).map((e) => e.textContent).join("\n")`, selector)
		missing := slices.IndexFunc(texts, func(text string) bool {
			unwanted, not := strings.CutPrefix(text, "!")
			return strings.Contains(got, unwanted) == not
		})
		if missing < 0 {
			return
		} else if time.Now().After(deadline) {
			b.Fatalf("want %q of %s, which has:\n%.3000s", texts[missing], selector, got)
		}
	}
}

// Until waits for a JavaScript expression to be true.
func (b *Browser) Until(format string, args ...any) {
	b.Helper()
	b.Becomes("Boolean("+fmt.Sprintf(format, args...)+")", "true")
}

// Becomes waits for a JavaScript expression to have a value.
func (b *Browser) Becomes(expression, want string) {
	b.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		if got := b.Eval("%s", expression); got == want {
			return
		} else if time.Now().After(deadline) {
			b.Fatalf("%s stays %q, want %q", expression, got, want)
		}
	}
}

// Go loads an address.
func (b *Browser) Go(url string) {
	b.Helper()
	b.Do(chromedp.Navigate("about:blank"), chromedp.Navigate(url))
}

// Tab opens another tab of the same browser.
func (b *Browser) Tab() *Browser {
	b.Helper()
	tab := &Browser{TB: b.TB}
	ctx, cancel := chromedp.NewContext(b.ctx, chromedp.WithListener(tab.hear))
	b.Cleanup(cancel)
	tab.ctx = ctx
	if err := chromedp.Do(ctx); err != nil {
		b.Fatal(err)
	}
	return tab
}

// Phone gives the tab a phone's screen.
func (b *Browser) Phone() {
	b.Helper()
	b.Do(chromedp.EmulateViewport(390, 800, chromedp.EmulateMobile, chromedp.EmulateTouch))
}

// Click clicks the first element that matches, near its left edge, once nothing covers that place.
// It aims and clicks in one step, as a live page may move between two.
func (b *Browser) Click(selector string) {
	b.Helper()
	b.Until(`((e) => {
		if (!e?.checkVisibility()) return false;
		e.scrollIntoView({block: "center"});
		const box = e.getBoundingClientRect();
		const hit = document.elementFromPoint(box.left + 8, box.top + Math.min(box.height / 2, 10));
		if (!e.contains(hit)) return false;
		e.focus();
		hit.click();
		return true;
	})(document.querySelector(%q))`, selector)
}

// Type presses keys on whatever has the focus. Each comes with its character, so that a page can keep that from being typed.
func (b *Browser) Type(keys string) {
	b.Helper()
	for _, key := range keys {
		events := kb.Encode(key)
		down, up := *events[0], *events[len(events)-1]
		down.Text = events[1].Text
		for _, event := range []input.DispatchKeyEventParams{down, up} {
			if _, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, event); err != nil {
				b.Fatal(err)
			}
		}
	}
}

// TabTo presses Tab until the focus is on an element that matches.
func (b *Browser) TabTo(selector string) {
	b.Helper()
	b.Until(`document.querySelector(%q)`, selector)
	for range 300 {
		if b.Type("\t"); b.Eval(`document.activeElement.matches(%q)`, selector) == "true" {
			return
		}
	}
	b.Fatalf("the keyboard does not reach %s", selector)
}

// Open clicks a contract in the graph, and unfolds all that its panel has.
func (b *Browser) Open(id string) {
	b.Helper()
	b.Type("\x1b\x1b")
	b.Click(fmt.Sprintf(`#graph a[href="#/%s"]`, id))
	b.Shows("#detail h2", id)
	b.Eval(`document.querySelectorAll("#detail details").forEach((e) => e.open = true)`)
}

// Scheme asks for the "light" or the "dark" theme.
func (b *Browser) Scheme(name string) {
	b.Helper()
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: name}}
	if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}); err != nil {
		b.Fatal(err)
	}
}

// Photograph saves the page in light and dark, if RUNAGENT_TEST_SCREENSHOTS names a folder.
func (b *Browser) Photograph(name string, width, height int64) {
	b.Helper()
	dir := os.Getenv("RUNAGENT_TEST_SCREENSHOTS")
	if dir == "" {
		return
	}
	b.Do(chromedp.EmulateViewport(width, height))
	b.Eval(`scrollTo(0, 0)`)
	for _, scheme := range []string{"dark", "light"} {
		b.Scheme(scheme)
		png, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, name+"-"+scheme+".png"), png, 0o644)
		}
		if err != nil {
			b.Fatal(err)
		}
	}
	b.Do(chromedp.EmulateViewport(1280, 900))
}
