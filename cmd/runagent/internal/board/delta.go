package board

import (
	"html/template"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// sentRoom bounds the bytes of the parts that are remembered.
const sentRoom = 32 << 20

// sent remembers the parts that pages were given, so that a later version can leave out what a page has.
type sent struct {
	mu    sync.Mutex
	parts map[string]part // by digest
	bytes int
}

func (s *sent) remember(parts []part) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range parts {
		if _, known := s.parts[p.Digest]; known {
			continue
		}
		if s.bytes += len(p.HTML); s.parts == nil || s.bytes > sentRoom {
			s.parts, s.bytes = map[string]part{}, len(p.HTML)
		}
		s.parts[p.Digest] = p
	}
}

// shorten leaves out of a part what the version among have, if there is one, shows already.
func (s *sent) shorten(fresh part, have []string) (part, error) {
	s.mu.Lock()
	i := slices.IndexFunc(have, func(digest string) bool { return s.parts[digest].Name == fresh.Name })
	if i < 0 {
		s.mu.Unlock()
		return fresh, nil
	}
	old := s.parts[have[i]]
	s.mu.Unlock()
	var trees [2]*html.Node
	for i, p := range []part{old, fresh} {
		trees[i] = &html.Node{Type: html.ElementNode, Data: "div", DataAtom: atom.Div}
		nodes, err := html.ParseFragment(strings.NewReader(string(p.HTML)), trees[i])
		if err != nil {
			return fresh, err
		}
		for _, node := range nodes {
			trees[i].AppendChild(node)
		}
	}
	leaveOutSame(trees[0], trees[1])
	var out strings.Builder
	for node := range trees[1].ChildNodes() {
		if err := html.Render(&out, node); err != nil {
			return fresh, err
		}
	}
	fresh.HTML = template.HTML(out.String())
	return fresh, nil
}

// leaveOutSame replaces each run of keyed elements that old has too, alike and in a row, by one
// <template data-key=FIRST data-same=COUNT>. It pairs elements as the page's morph does: by name and key, in order.
func leaveOutSame(old, fresh *html.Node) {
	type identity struct{ name, key string }
	spare, uses := map[identity][]*html.Node{}, map[string]int{}
	for _, node := range elementsIn(old) {
		id := identity{node.Data, dataKey(node)}
		spare[id] = append(spare[id], node)
		uses[id.key]++
	}
	var stub, follows *html.Node
	count := 0
	for _, want := range elementsIn(fresh) {
		id := identity{want.Data, dataKey(want)}
		if len(spare[id]) == 0 {
			stub = nil
			continue
		}
		have := spare[id][0]
		spare[id] = spare[id][1:]
		if id.key == "" || uses[id.key] > 1 || !alike(have, want) {
			stub = nil
			leaveOutSame(have, want)
			continue
		}
		if stub == nil || have.PrevSibling != follows || want.PrevSibling != stub {
			stub = &html.Node{Type: html.ElementNode, Data: "template", Attr: []html.Attribute{{Key: "data-same"}, {Key: "data-key", Val: id.key}}}
			fresh.InsertBefore(stub, want)
			count = 0
		}
		count++
		stub.Attr[0].Val = strconv.Itoa(count)
		fresh.RemoveChild(want)
		follows = have
	}
}

func elementsIn(parent *html.Node) []*html.Node {
	return slices.DeleteFunc(slices.Collect(parent.ChildNodes()), func(node *html.Node) bool { return node.Type != html.ElementNode })
}

func dataKey(node *html.Node) string {
	for _, attribute := range node.Attr {
		if attribute.Key == "data-key" {
			return attribute.Val
		}
	}
	return ""
}

func alike(a, b *html.Node) bool {
	return a.Type == b.Type && a.Data == b.Data && slices.Equal(a.Attr, b.Attr) &&
		slices.EqualFunc(slices.Collect(a.ChildNodes()), slices.Collect(b.ChildNodes()), alike)
}
