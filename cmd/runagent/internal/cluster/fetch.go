package cluster

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/runagent/runagent/evidence"
)

func (v *visit) where(at place, name string) string {
	switch at {
	case inSource, besideSource:
		return filepath.Join(v.folder, "candidate", name)
	case inCheckout:
		return filepath.Join(v.checkouts, name)
	}
	return filepath.Join(v.checkouts, "_"+string(at), name)
}

// fetch gets what the mirror lacks, lays every parcel out, and reads it back.
func (v *visit) fetch(ctx context.Context) error {
	mirror := v.up.store
	get := func(hashes []string) error {
		slices.Sort(hashes)
		if hashes = slices.DeleteFunc(slices.Compact(hashes), mirror.has); len(hashes) == 0 {
			return nil
		}
		v.fetched += len(hashes)
		return v.up.send(ctx, "/blobs", hashes, nil, nil)
	}
	var manifests, files []string
	for _, p := range v.Parcels {
		if manifests = append(manifests, p.Manifest); p.Name != "" && !filepath.IsLocal(p.Name) || !isHash(p.Manifest) {
			return fmt.Errorf("the parcel %q is malformed", p.key())
		}
	}
	if err := get(manifests); err != nil {
		return err
	}
	for _, p := range v.Parcels {
		text, err := os.ReadFile(mirror.file(p.Manifest))
		if err == nil && evidence.Digest(text) != p.Manifest {
			return v.damaged(p.Manifest)
		} else if err == nil {
			v.parcels[p.key()], err = evidence.ParseManifest(text)
		}
		if err != nil {
			return err
		}
		for _, entry := range v.parcels[p.key()] {
			files = append(files, hashOf(entry.State()))
		}
	}
	if err := get(files); err != nil {
		return err
	}
	for _, p := range v.Parcels {
		dir, want := v.where(p.Place, p.Name), v.parcels[p.key()]
		if err := mirror.lay(dir, evidence.Manifest{}.Changes(want)); err != nil {
			return err
		}
		got, err := evidence.Hash(ctx, dir, want.Paths())
		if err != nil {
			return err
		}
		var wrong []string
		for _, change := range got.Changes(want) {
			wrong = append(wrong, hashOf(change.State))
		}
		if v.folders[p.key()] = dir; wrong != nil {
			return v.damaged(wrong...)
		}
	}
	return nil
}

// damaged drops blobs from the mirror, so that the next attempt fetches them.
func (v *visit) damaged(hashes ...string) error {
	for _, hash := range hashes {
		_ = os.Remove(v.up.store.file(hash))
	}
	v.m.Log.Warn("the mirror had altered blobs", "blobs", len(hashes))
	return altered(fmt.Sprintf("the mirror's blob %.12s", hashes[0]))
}
