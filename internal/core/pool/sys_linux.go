package pool

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/runagent/runagent/internal/disk"
)

const supported = true

// layoutFlags are the flags of ioctl_iflags(2) that a file system sets by itself: for an indexed
// folder, a huge file, extents and inline data.
const layoutFlags = 0x1000 | 0x40000 | 0x80000 | 0x10000000

// marksOf returns an open file's flags and extended attributes, which include its access lists, as one text.
func marksOf(fd int) (marks string, err error) {
	// This fails where the file system has no flags.
	if flags, _ := unix.IoctlGetUint32(fd, unix.FS_IOC_GETFLAGS); flags&^layoutFlags != 0 {
		marks = strconv.Itoa(int(flags &^ layoutFlags))
	}
	size, err := unix.Flistxattr(fd, nil)
	if errors.Is(err, unix.ENOTSUP) || err == nil && size == 0 {
		return marks, nil
	}
	buffer := make([]byte, 4096) // What does not fit is an error, and that file is not kept.
	if size, err = unix.Flistxattr(fd, buffer); err != nil {
		return "", err
	}
	for _, name := range slices.Sorted(strings.SplitSeq(strings.TrimSuffix(string(buffer[:size]), "\x00"), "\x00")) {
		if size, err = unix.Fgetxattr(fd, name, buffer); err != nil {
			return "", err
		}
		marks += fmt.Sprintf(" %q=%q", name, buffer[:size])
	}
	return marks, nil
}

// inUse reports whether a process that this user can see is working in dir, or has a file there open.
func inUse(dir string) bool {
	dir = disk.Physical(dir)
	folders, _ := filepath.Glob("/proc/[0-9]*/cwd") // Glob fails only on a bad pattern.
	files, _ := filepath.Glob("/proc/[0-9]*/fd/*")
	return len(folders) == 0 || slices.ContainsFunc(append(folders, files...), func(link string) bool {
		target, _ := os.Readlink(link)
		return strings.HasPrefix(target+"/", dir+"/")
	})
}
