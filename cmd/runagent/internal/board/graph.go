package board

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/runagent/runagent/campaign"
)

// The grid, in pixels. A column's dependencies are all to its left.
const (
	nodeWidth, nodeHeight = 164, 46
	columnGap, rowGap     = 40, 14
	// maxNodes is as many as a person can take in. A larger campaign gets a drawing of where the
	// work is, and a tile for each contract, or for the maxTiles that are of most interest.
	maxNodes, maxTiles = 48, 200
)

type cell struct{ column, row int }

func (c cell) x() int { return c.column * (nodeWidth + columnGap) }
func (c cell) y() int { return c.row*(nodeHeight+rowGap) + rowGap }

type node struct {
	*contract
	X, Y int
}

type edge struct {
	From, To *contract
	Path     string
}

type graph struct {
	Nodes                 []node
	Edges                 []edge
	Width, Height         int
	NodeWidth, NodeHeight int
	// Tiles have each contract after its dependencies, if Nodes are not all of the Total.
	Tiles []*contract
	Total int
}

func graphOf(s *snapshot) any {
	g, drawn := graph{NodeWidth: nodeWidth, NodeHeight: nodeHeight, Total: len(s.Contracts)}, s.Contracts
	if len(drawn) > maxNodes {
		depth := linksOf(drawn).depths(drawn)
		g.Tiles = slices.SortedStableFunc(slices.Values(drawn), func(a, b *contract) int { return cmp.Compare(depth[a], depth[b]) })
		drawn = front(g.Tiles)
		tiled := map[*contract]bool{}
		for _, k := range byInterest(s.Contracts)[:min(g.Total, maxTiles)] {
			tiled[k] = true
		}
		g.Tiles = slices.DeleteFunc(slices.Clone(g.Tiles), func(k *contract) bool { return !tiled[k] })
	}
	l := linksOf(drawn)
	cells := l.place(drawn)
	for _, k := range drawn {
		at := cells[k]
		g.Nodes = append(g.Nodes, node{k, at.x(), at.y()})
		g.Width, g.Height = max(g.Width, at.x()+nodeWidth), max(g.Height, at.y()+nodeHeight+rowGap)
		for _, dependency := range l.before[k] {
			g.Edges = append(g.Edges, edge{dependency, k, route(cells[dependency], at)})
		}
	}
	return g
}

// links are the dependencies among some contracts, in both directions.
type links struct{ before, after map[*contract][]*contract }

func linksOf(all []*contract) links {
	l, byID := links{map[*contract][]*contract{}, map[*contract][]*contract{}}, map[string]*contract{}
	for _, k := range all {
		byID[k.ID] = k
	}
	for _, k := range all {
		for _, id := range k.DependsOn() {
			if dependency := byID[id]; dependency != nil {
				l.before[k], l.after[dependency] = append(l.before[k], dependency), append(l.after[dependency], k)
			}
		}
	}
	return l
}

// depths gives each contract the length of its longest chain of dependencies.
func (l links) depths(all []*contract) map[*contract]int {
	depth := map[*contract]int{}
	var visit func(*contract) int
	visit = func(k *contract) int {
		if _, seen := depth[k]; !seen {
			depth[k] = 0
			for _, dependency := range l.before[k] {
				depth[k] = max(depth[k], visit(dependency)+1)
			}
		}
		return depth[k]
	}
	for _, k := range all {
		visit(k)
	}
	return depth
}

// front chooses the open contracts of most interest, each with some of its neighbours.
// Proposals come last, so that a batch of them hides no work that was begun.
func front(all []*contract) (chosen []*contract) {
	const neighbours = 3
	l := linksOf(all)
	some := func(of []*contract) []*contract { return of[:min(len(of), neighbours)] }
	var begun, proposed []*contract
	for _, k := range byInterest(all) {
		if k.Action == campaign.ToAccept {
			proposed = append(proposed, k)
		} else if !k.State.Closed() {
			begun = append(begun, k)
		}
	}
	for _, k := range slices.Concat(begun, proposed) {
		if len(chosen) >= maxNodes/2 {
			break
		}
		for _, near := range slices.Concat([]*contract{k}, some(l.before[k]), some(l.after[k])) {
			if !slices.Contains(chosen, near) {
				chosen = append(chosen, near)
			}
		}
	}
	return chosen
}

// place gives each connected group a band of rows, in which a contract is as level with its
// dependencies as there is room for. Contracts with no links fill rows beneath.
func (l links) place(all []*contract) map[*contract]cell {
	depth, cells := l.depths(all), map[*contract]cell{}
	rows, columns := 0, 6
	var alone []*contract
	for _, first := range all {
		if _, placed := cells[first]; placed {
			continue
		}
		group := l.group(first, nil)
		if len(group) == 1 {
			alone = append(alone, first)
			continue
		}
		top := rows
		for column := 0; ; column++ {
			layer := slices.DeleteFunc(slices.Clone(group), func(k *contract) bool { return depth[k] != column })
			if len(layer) == 0 && !slices.ContainsFunc(group, func(k *contract) bool { return depth[k] > column }) {
				break
			}
			level := func(k *contract) float64 {
				sum := 0.0
				for _, dependency := range l.before[k] {
					sum += float64(cells[dependency].row - top)
				}
				return float64(top) + sum/float64(max(len(l.before[k]), 1))
			}
			slices.SortStableFunc(layer, func(a, b *contract) int { return cmp.Compare(level(a), level(b)) })
			free := top
			for i, k := range layer {
				row := max(free, min(int(level(k)), rows-len(layer)+i))
				cells[k], free = cell{column, row}, row+1
			}
			rows, columns = max(rows, free), max(columns, column+1)
		}
	}
	for i, k := range alone {
		cells[k] = cell{i % columns, rows + i/columns}
	}
	return cells
}

// group appends everything that is linked to k, depth first, so that relatives stay together.
func (l links) group(k *contract, found []*contract) []*contract {
	if slices.Contains(found, k) {
		return found
	}
	found = append(found, k)
	for _, near := range slices.Concat(l.before[k], l.after[k]) {
		found = l.group(near, found)
	}
	return found
}

// route draws an edge. One that skips columns runs between two rows, so that it crosses no node.
func route(from, to cell) string {
	x, y := from.x()+nodeWidth, from.y()+nodeHeight/2
	path := fmt.Sprintf("M%d %d", x, y)
	bend := func(toY int) {
		path += fmt.Sprintf("C%d %d %d %d %d %d", x+columnGap/2, y, x+columnGap/2, toY, x+columnGap, toY)
		y = toY
	}
	if to.column > from.column+1 {
		if from.row < to.row {
			bend(to.y() - rowGap/2)
		} else {
			bend(to.y() + nodeHeight + rowGap/2)
		}
		x = to.x() - columnGap
		path += fmt.Sprintf("H%d", x)
	}
	bend(to.y() + nodeHeight/2)
	return path
}
