package main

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
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

// patience is how long a page gets for one step.
const patience = 30 * time.Second

// browser is one tab of headless Chromium.
type browser struct {
	*testing.T
	ctx context.Context

	mu sync.Mutex
	// requests are the addresses that pages asked for. errors has what a script threw, and what
	// a page's security policy had to block.
	requests, errors []string
}

func newBrowser(t *testing.T) *browser {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("chromium is not installed")
	}
	b, home := &browser{T: t}, t.TempDir()
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.NoInheritEnv, chromedp.Env(cleanEnv(home)...),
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

func (b *browser) hear(event any) {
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

// keptTo fails if, since the last call, a page had an error or asked for anything but home.
func (b *browser) keptTo(home string) {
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

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		b.Fatal(err)
	}
}

// eval gives the value of a JavaScript expression as a string.
func (b *browser) eval(format string, args ...any) string {
	b.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+fmt.Sprintf(format, args...)+")"))
	if err != nil {
		b.Fatal(err)
	}
	return value
}

func (b *browser) count(selector string) string {
	b.Helper()
	return b.eval(`document.querySelectorAll(%q).length`, selector)
}

// shows waits until the visible elements that match have, between them, all of the texts.
func (b *browser) shows(selector string, texts ...string) {
	b.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		got := b.eval(`[...document.querySelectorAll(%q)].filter((e) => e.checkVisibility()).map((e) => e.textContent).join("\n")`, selector)
		missing := slices.IndexFunc(texts, func(text string) bool { return !strings.Contains(got, text) })
		if missing < 0 {
			return
		} else if time.Now().After(deadline) {
			b.Fatalf("%s lacks %q in:\n%s", selector, texts[missing], got)
		}
	}
}

// open clicks a contract in the graph, and unfolds all that its panel has.
func (b *browser) open(id string) {
	b.Helper()
	b.do(chromedp.KeyEvent("\x1b"), chromedp.Click(chromedp.CSS(fmt.Sprintf(`#graph a[href="#/%s"]`, id))))
	b.shows("#detail h2", id)
	b.eval(`document.querySelectorAll("#detail details").forEach((e) => e.open = true)`)
}

func (b *browser) scheme(name string) {
	b.Helper()
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: name}}
	if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}); err != nil {
		b.Fatal(err)
	}
}

// photograph saves the page in light and dark, if RUNAGENT_TEST_SCREENSHOTS names a folder.
func (b *browser) photograph(name string, width, height int64) {
	b.Helper()
	dir := os.Getenv("RUNAGENT_TEST_SCREENSHOTS")
	if dir == "" {
		return
	}
	b.do(chromedp.EmulateViewport(width, height))
	b.eval(`scrollTo(0, 0)`)
	for _, scheme := range []string{"dark", "light"} {
		b.scheme(scheme)
		png, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, name+"-"+scheme+".png"), png, 0o644)
		}
		if err != nil {
			b.Fatal(err)
		}
	}
	b.do(chromedp.EmulateViewport(1280, 900))
}
