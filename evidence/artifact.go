package evidence

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/runagent/runagent/internal/secretfile"
	"github.com/runagent/runagent/schema"
)

// maxLinks is how many symlinks one path may pass through, as on Linux.
const maxLinks = 40

// File refers to an artifact or input, which stays where it is.
type File struct {
	// Repo names the repository when the file lies in a candidate, and not in the home repository.
	Repo string `json:"repo,omitempty"`
	// Path is relative to the top of the repository.
	Path Path `json:"path"`
	// Size is in bytes.
	Size int64 `json:"size"`
	// Hash is the [Digest] of the content.
	Hash string `json:"hash"`
}

// CheckArtifactPath returns a [schema.Refusal] if p, as written or through any symlink on its way,
// leaves root or reaches .git, the control records, a file named like a secret or one that starts
// like a private key. The file need not exist, and only its start is read.
func CheckArtifactPath(root, p string) error {
	resolved, err := resolveArtifact(root, p)
	if err != nil {
		return err
	}
	top, err := openRoot(root)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(top) }()
	r := newReader(top)
	defer r.release()
	_, err = r.read(context.Background(), resolved, func(data []byte) error {
		if secretfile.StartsLikeKey(data) {
			return errPrivateKey
		}
		return fs.SkipAll
	})
	if errors.Is(err, errPrivateKey) {
		return forbidden(p, errPrivateKey.Error())
	}
	return nil
}

// ReadArtifact checks p as [CheckArtifactPath] does and hashes the file in constant memory.
// It also refuses a folder, a special file and a file that starts like a private key.
// The error for a missing file wraps [fs.ErrNotExist]. If progress is not nil, it is called
// after each piece that is read.
func ReadArtifact(ctx context.Context, root, p string, progress func(done, total int64)) (File, error) {
	resolved, err := resolveArtifact(root, p)
	if err != nil {
		return File{}, err
	}
	top, err := openRoot(root)
	if err != nil {
		return File{}, err
	}
	defer func() { _ = unix.Close(top) }()
	r := newReader(top)
	defer r.release()

	// The reader follows no symlink, so one planted since the check cannot lead it elsewhere.
	var size int64
	entry, err := r.read(ctx, resolved, func(data []byte) error {
		if size == 0 && secretfile.StartsLikeKey(data) {
			return errPrivateKey
		}
		if size += int64(len(data)); progress != nil {
			progress(size, max(size, r.stat.Size))
		}
		return nil
	})
	switch {
	case errors.Is(err, errSpecial), errors.Is(err, errPrivateKey):
		return File{}, forbidden(p, err.Error())
	case err != nil:
		return File{}, &fs.PathError{Op: "read", Path: p, Err: err}
	case entry.kind == kindAbsent:
		return File{}, &fs.PathError{Op: "read", Path: p, Err: fs.ErrNotExist}
	case entry.kind == kindFolder:
		return File{}, forbidden(p, "it is a folder; name the files in it")
	case entry.kind == kindLink:
		return File{}, forbidden(p, "it became a symlink while it was being read")
	}
	return File{Path: Path(path.Clean(p)), Size: size, Hash: hex.EncodeToString(entry.sum[:])}, nil
}

func forbidden(p, why string) error {
	return schema.Refuse(schema.Because(schema.ArtifactForbidden, "runagent checkpoint --help",
		"%q cannot be an artifact or input: %s", p, why).About(p))
}

// resolveArtifact returns the path without symlinks that p leads to.
func resolveArtifact(root, p string) (Path, error) {
	if p == "" || len(p) > 4096 || strings.ContainsRune(p, 0) {
		return "", forbidden(p, "it is not a file name")
	}
	if !filepath.IsLocal(p) {
		return "", forbidden(p, "it is not a relative path inside the repository")
	}
	clean := path.Clean(p)
	if why := offLimits(clean, true); why != "" {
		return "", forbidden(p, why)
	}
	resolved, why := follow(root, p)
	if why == "" && clean != p {
		// The clean path is the one recorded, so it must lead to the same file.
		if other, _ := follow(root, clean); other != resolved {
			why = `it has ".." after a symlink; name the file directly`
		}
	}
	if why != "" {
		return "", forbidden(p, why)
	}
	return Path(resolved), nil
}

// follow walks p as the kernel would, and stops with the reason at the first forbidden step.
// Names that do not exist are taken as they stand.
func follow(root, p string) (resolved, why string) {
	const outside = "it leads outside the repository"
	resolved = "."
	for links, rest := 0, p; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := path.Join(resolved, name)
		if !filepath.IsLocal(next) {
			return "", outside
		}
		if why := offLimits(next, strings.Trim(rest, "/.") == ""); why != "" {
			return "", why
		}
		target, err := os.Readlink(filepath.Join(root, next))
		if err != nil {
			resolved = next
			continue
		}
		if links++; links > maxLinks {
			return "", fmt.Sprintf("it passes through more than %d symlinks", maxLinks)
		}
		if path.IsAbs(target) {
			var inside bool
			if target, inside = cutRoot(root, target); !inside {
				return "", outside
			}
			resolved = "."
		}
		rest = strings.TrimSuffix(target+"/"+rest, "/")
	}
	if resolved == "." {
		return "", "it is the repository itself; name a file in it"
	}
	return resolved, ""
}

// cutRoot returns an absolute symlink target relative to root, under either of root's names.
func cutRoot(root, target string) (string, bool) {
	given, err := filepath.Abs(root)
	if err != nil {
		return "", false
	}
	physical, _ := filepath.EvalSymlinks(given)
	for _, name := range []string{given, physical} {
		if name != "" && Path(target).within(Path(name)) {
			return "." + target[len(name):], true
		}
	}
	return "", false
}
