package state

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// generator writes a random history in which each record could follow the last, as foldHistory reads it.
type generator struct {
	*rand.Rand
	strings.Builder
	runs            int
	digest, binding string
	pull            bool
}

func (g *generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g *generator) add(format string, args ...any) { _, _ = fmt.Fprintf(g, format+"\n", args...) }

// source is mostly the one last recorded.
func (g *generator) source() string {
	return fmt.Sprintf(`{"binding":%q}`, g.pick(g.binding, g.binding, g.binding, g.binding, "b", "c"))
}

func (g *generator) person() string { return g.pick(`{"person":"A <a@x>"}`, `{"person":"B <b@x>"}`) }

func (g *generator) contract(kind string) {
	g.add(`%s {"contract":{"id":"a","goal":%q,"criteria":[{"id":"t","run":"true"}]},"contract_digest":%[2]q}`, kind, g.digest)
}

func (g *generator) pin(manifest string) {
	g.add(`pinned {"folder":"/f","baselines":{"r":{"branch":"main","commit":"h","manifest":%q}},"identity":{"source":{"binding":%q}}}`, manifest, g.binding)
}

func (g *generator) run(role, kind, scope string, during func(by string)) {
	g.runs++
	id, from := fmt.Sprint("a.r", g.runs), g.binding
	g.add(`run-started {"id":%q,"by":{"person":"A <a@x>","automatic":%t},"role":%q,"kind":%q,"scope":%q,"from":{"binding":%q}}`,
		id, g.IntN(3) > 0, role, kind, scope, from)
	during(fmt.Sprintf(`{"run":%q,"role":%q,"kind":%q}`, id, role, kind))
	identity := ""
	if scope == "write" {
		identity = fmt.Sprintf(`,"identity":{"source":{"binding":%q}}`, g.binding)
	}
	if g.IntN(40) > 0 {
		g.add(`run-ended {"run":%q,"outcome":%q,"binding":%q,"changed":%t,"session_id":%q%s}`,
			id, g.pick("complete", "complete", "complete", "complete", "failed"), g.binding, from != g.binding, g.pick(id, id, id, "s"), identity)
	}
}

func (g *generator) verdict(by string) {
	g.add(`verdict {"by":%s,"verdict":%q,"contract_digest":%q,"source":%s}`,
		by, g.pick("approve", "approve", "approve", "approve", "reject", "escalate"), g.digest, g.source())
}

func (g *generator) step() {
	switch n := g.IntN(30); {
	case n < 4 && !g.pull:
		g.run(g.pick("worker", "worker", "architect"), "worker", "write", func(by string) {
			g.binding = g.pick("b", "b", "c")
			g.add(`checkpoint {"by":%s,"source":{"binding":%q}}`, by, g.binding)
		})
	case n < 11:
		g.add(`evidence {"criterion":"t","contract_digest":%q,"inputs_digest":"NONE","source":%s,%s}`, g.digest, g.source(),
			g.pick(`"passed":true`, `"passed":true`, `"passed":true`, `"passed":true`, `"exit":1`, `"altered":["r/x"]`, `"reached":"/x"`))
	case n < 17:
		g.run("reviewer", "reviewer", "read-decide", g.verdict)
	case n < 19:
		g.run("architect", "architect", "read-decide", g.verdict)
	case n < 22:
		g.verdict(g.person())
	case n < 25:
		by := g.person()
		g.add(`checkpoint {"by":%s,"integrated":%t,"source":{"binding":%q},"inputs":[%s],"identity":{"source":{"binding":%[3]q},"artifacts":[%[5]s],"by_hand":[%s]}}`,
			by, g.IntN(5) == 0, g.binding, g.pick("", "", "", `{"path":"i"}`), g.pick("", `{"path":"f"}`), g.pick("", `{"file":"r/x","by":`+by+`}`))
	case n == 25:
		g.digest = g.pick("d", "e")
		g.contract("amended")
	case n == 26:
		id := fmt.Sprint("a.s", g.Uint32())
		if g.add(`surprise {"id":%q}`, id); g.IntN(4) > 0 {
			g.add(`decision {"surprise":%q}`, id)
		}
	case n == 27 && g.pull:
		g.add(`linked {"pull":{"name":"o/r#1","repo":"r","head":%q,"base":%q,"base_commit":"m"}}`, g.pick("h", "h", "i"), g.pick("main", "dev"))
	case n == 27:
		g.add(`held {"reasons":[{"code":"conflict","message":"m","next":"n"}]}`)
	case n == 28:
		g.pin(g.pick("m1", "m2"))
	case n == 29 && !g.pull:
		g.add(`landing {}`)
	}
}

func generatedHistory(seed uint64) string {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 1)), digest: "d", binding: "a"}
	g.contract("submitted")
	if g.pull = g.IntN(5) == 0; g.pull {
		g.add(`linked {"pull":{"name":"o/r#1","repo":"r","head":"h","base":"main","base_commit":"m"}}`)
	}
	g.add(`accepted {"branches":{"r":"main"}}`)
	g.pin("m1")
	for range g.IntN(16) {
		g.step()
	}
	return g.String()
}
