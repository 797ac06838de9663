package git

import (
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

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
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		var stat unix.Stat_t
		flags := uint16(min(len(name), longestName))
		if _, found := slices.BinarySearch(overlooked, name); unix.Lstat(filepath.Join(dir, name), &stat) != nil || found {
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
