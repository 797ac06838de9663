//go:build !linux || !(amd64 || arm64)

package evidence

import "golang.org/x/sys/unix"

func openFile(folder int, name string) (int, error) { return openAt(folder, name, fileFlags, 0) }

func statFile(fd int, stat *unix.Stat_t) error { return unix.Fstat(fd, stat) }

func readFile(fd int, buffer []byte) (int, error) { return unix.Read(fd, buffer) }

func closeFile(fd int) { _ = unix.Close(fd) }
