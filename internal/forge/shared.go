package forge

import (
	"reflect"
	"slices"
	"sync"
)

// maxShared leaves room for the approver and the builder, and for the tokens that they had before.
const maxShared = 4

type sharedForge struct {
	options Options
	forge   Forge
}

var shared struct {
	sync.Mutex
	oldestFirst []sharedForge
}

// Shared is [New], but gives the same Forge again for the same options. A rate limit belongs to the token,
// so all parts of a process that use one token must stop together.
func Shared(o Options) (Forge, error) {
	shared.Lock()
	defer shared.Unlock()
	if i := slices.IndexFunc(shared.oldestFirst, func(s sharedForge) bool { return reflect.DeepEqual(s.options, o) }); i >= 0 {
		return shared.oldestFirst[i].forge, nil
	}
	f, err := New(o)
	if err != nil {
		return nil, err
	}
	if len(shared.oldestFirst) == maxShared {
		shared.oldestFirst = slices.Delete(shared.oldestFirst, 0, 1)
	}
	shared.oldestFirst = append(shared.oldestFirst, sharedForge{o, f})
	return f, nil
}
