package git

import (
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

// writeIndex writes gitDir/index, in version 2 of gitformat-index(5), saying that the files in
// dir are the entries. The caller has proved that. Git would read every file once more to find it
// out, and run every filter. idSize is the length of an object id in bytes.
//
// Git is told to assume that the overlooked files, and any that are absent, are unchanged.
func writeIndex(dir, gitDir string, entries map[string]treeEntry, idSize int, overlooked []string) error {
	const assumeValid, longestName = 0x8000, 0xfff
	slices.Sort(overlooked)
	data := binary.BigEndian.AppendUint32([]byte("DIRC\x00\x00\x00\x02"), uint32(len(entries)))
	names := slices.Sorted(maps.Keys(entries))
	stats, err := lstatAll(dir, names)
	if err != nil {
		return err
	}
	for i, name := range names {
		stat := &stats[i]
		flags := uint16(min(len(name), longestName))
		if _, found := slices.BinarySearch(overlooked, name); stat.Mode == 0 || found {
			flags |= assumeValid
		}
		mode, err := strconv.ParseInt(entries[name].mode, 8, 64)
		if err != nil {
			return err
		}
		start := len(data)
		for _, field := range []int64{
			stat.Ctim.Sec, stat.Ctim.Nsec, stat.Mtim.Sec, stat.Mtim.Nsec,
			int64(stat.Dev), int64(stat.Ino), mode, int64(stat.Uid), int64(stat.Gid), stat.Size,
		} {
			data = binary.BigEndian.AppendUint32(data, uint32(field))
		}
		if data, err = hex.AppendDecode(data, []byte(entries[name].id)); err != nil {
			return err
		}
		data = append(binary.BigEndian.AppendUint16(data, flags), name...)
		data = append(data, make([]byte, 8-(len(data)-start)%8)...)
	}
	hash := sha1.New()
	if idSize == sha256.Size {
		hash = sha256.New()
	}
	hash.Write(data)
	return os.WriteFile(filepath.Join(gitDir, "index"), hash.Sum(data), 0o666)
}

// lstatAll describes the named files in dir, on every core. One that is absent gets the zero value.
func lstatAll(dir string, names []string) ([]unix.Stat_t, error) {
	root, err := unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: dir, Err: err}
	}
	stats := make([]unix.Stat_t, len(names))
	share := max(len(names)/runtime.GOMAXPROCS(0)+1, 1000)
	var workers sync.WaitGroup
	for first := 0; first < len(names); first += share {
		workers.Go(func() {
			for i := first; i < min(first+share, len(names)); i++ {
				_ = unix.Fstatat(root, names[i], &stats[i], unix.AT_SYMLINK_NOFOLLOW)
			}
		})
	}
	workers.Wait()
	return stats, unix.Close(root)
}
