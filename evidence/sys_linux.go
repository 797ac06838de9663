//go:build linux && (amd64 || arm64)

package evidence

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// The four calls that every file costs go straight to the kernel. Announcing each to the Go
// scheduler keeps its monitor thread awake and moves goroutines between threads, to no purpose
// when there is one reader for each core. None of them waits on anything but the disk.

func openFile(folder int, name string) (int, error) {
	var terminated [256]byte
	if copy(terminated[:], name) == len(terminated) {
		return -1, unix.ENAMETOOLONG
	}
	for {
		fd, _, errno := unix.RawSyscall6(unix.SYS_OPENAT, uintptr(folder), uintptr(unsafe.Pointer(&terminated)), fileFlags, 0, 0, 0)
		if errno != unix.EINTR {
			return int(fd), asError(errno)
		}
	}
}

func statFile(fd int, stat *unix.Stat_t) error {
	_, _, errno := unix.RawSyscall(unix.SYS_FSTAT, uintptr(fd), uintptr(unsafe.Pointer(stat)), 0)
	return asError(errno)
}

func readFile(fd int, buffer []byte) (int, error) {
	n, _, errno := unix.RawSyscall(unix.SYS_READ, uintptr(fd), uintptr(unsafe.Pointer(&buffer[0])), uintptr(len(buffer)))
	return int(n), asError(errno)
}

func closeFile(fd int) {
	_, _, _ = unix.RawSyscall(unix.SYS_CLOSE, uintptr(fd), 0, 0)
}

func asError(errno unix.Errno) error {
	if errno == 0 {
		return nil
	}
	return errno
}
