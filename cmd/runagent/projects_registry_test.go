package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

const packagesVariable = "RUNAGENT_TEST_PACKAGES"

// npmPackages are the packages that npm installed in one folder, packed again to be served offline.
type npmPackages struct {
	dir string
	// manifests holds each package.json by name and version, and tarballs each package by NAME/-/VERSION.tgz.
	manifests map[string]map[string]map[string]json.RawMessage
	tarballs  map[string][]byte
}

// installedPackages finds the folder with husky and commitlint, or skips the test.
func installedPackages(t testing.TB) *npmPackages {
	t.Helper()
	dir := os.Getenv(packagesVariable)
	if !filepath.IsAbs(dir) {
		t.Skipf("needs husky and commitlint: set %s to the absolute path of the folder in which .ci/install has npm install them", packagesVariable)
	}
	return &npmPackages{dir, map[string]map[string]map[string]json.RawMessage{}, map[string][]byte{}}
}

func (p *npmPackages) load(t testing.TB) {
	t.Helper()
	lock, err := os.ReadFile(filepath.Join(p.dir, "package-lock.json"))
	if err != nil {
		t.Fatal(err)
	}
	for folder := range gjson.GetBytes(lock, "packages").Map() {
		if folder == "" {
			continue
		}
		if err := p.add(filepath.Join(p.dir, folder)); err != nil {
			t.Fatal(err)
		}
	}
}

func (p *npmPackages) add(dir string) error {
	text, err := os.ReadFile(filepath.Join(dir, "package.json"))
	if err != nil {
		return err
	}
	var manifest map[string]json.RawMessage
	if err := json.Unmarshal(text, &manifest); err != nil {
		return err
	}
	name, version := gjson.GetBytes(text, "name").Str, gjson.GetBytes(text, "version").Str
	if p.manifests[name] == nil {
		p.manifests[name] = map[string]map[string]json.RawMessage{}
	}
	p.manifests[name][version] = manifest
	p.tarballs[name+"/-/"+version+".tgz"], err = packFolder(dir)
	return err
}

// packFolder returns a package's tarball, without the packages that are installed inside it.
func packFolder(dir string) ([]byte, error) {
	var packed bytes.Buffer
	zipped, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	archive := tar.NewWriter(zipped)
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if name == "node_modules" {
			return fs.SkipDir
		} else if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		if err == nil {
			err = archive.WriteHeader(&tar.Header{Name: "package/" + name, Mode: 0o644, Size: int64(len(data))})
		}
		if err == nil {
			_, err = archive.Write(data)
		}
		return err
	})
	_, _ = archive.Close(), zipped.Close() // A buffer takes every write.
	return packed.Bytes(), err
}

// serveRegistry serves the packages as an npm registry on loopback, and returns its URL.
func serveRegistry(t testing.TB, p *npmPackages) string {
	type packument struct {
		Name     string                                `json:"name"`
		Versions map[string]map[string]json.RawMessage `json:"versions"`
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := strings.TrimPrefix(r.URL.Path, "/")
		if tarball, ok := p.tarballs[name]; ok {
			_, _ = w.Write(tarball)
		} else if versions, ok := p.manifests[name]; ok {
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(packument{name, versions})
		} else {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	for name, versions := range p.manifests {
		for version, manifest := range versions {
			tarball := name + "/-/" + version + ".tgz"
			sum := sha512.Sum512(p.tarballs[tarball])
			integrity := "sha512-" + base64.StdEncoding.EncodeToString(sum[:])
			manifest["dist"] = fmt.Appendf(nil, `{"tarball": "%s/%s", "integrity": %q}`, server.URL, tarball, integrity)
		}
	}
	return server.URL
}
