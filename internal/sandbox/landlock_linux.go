package sandbox

import (
	"errors"
	"fmt"
	"os"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// Before oldestABI, Landlock lets a command truncate any file.
const oldestABI, newestABI = 3, 11

var byABI = [newestABI + 1]landlock.Config{
	3: landlock.V3, landlock.V4, landlock.V5, landlock.V6, landlock.V7, landlock.V8, landlock.V9, landlock.V10, landlock.V11,
}

const (
	readRights = ll.AccessFSReadDir | ll.AccessFSReadFile | ll.AccessFSExecute
	// fileRights are those that the kernel accepts for what is not a folder.
	fileRights = ll.AccessFSReadFile | ll.AccessFSExecute | ll.AccessFSWriteFile | ll.AccessFSTruncate |
		ll.AccessFSIoctlDev | ll.AccessFSResolveUnix
)

var rights = [...]uint64{
	list:    ll.AccessFSReadDir,
	read:    readRights,
	connect: readRights | ll.AccessFSResolveUnix,
	// With a device node of its own, root could write the disk.
	write: ^uint64(ll.AccessFSMakeBlock | ll.AccessFSMakeChar),
}

// Available names the confinement that a Policy gets here, such as "landlock-11", or says why
// there is none.
func Available() (name string, err error) {
	abi, err := usableABI()
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("landlock-%d", abi), nil
}

func usableABI() (int, error) {
	abi, err := ll.LandlockGetABIVersion()
	switch {
	case errors.Is(err, unix.EOPNOTSUPP):
		return 0, errors.New("this kernel was started with Landlock turned off (see its lsm= parameter)")
	case err != nil:
		return 0, fmt.Errorf("this kernel has no Landlock, or a container withholds it (%w)", err)
	case abi < oldestABI:
		return 0, fmt.Errorf("this kernel's Landlock is version %d, and protecting files takes version %d (Linux 6.2)", abi, oldestABI)
	}
	// go-landlock does not use scopes on a kernel that lacks this fix to them.
	const signalFix = 1 << 1
	if fixed, err := ll.LandlockGetErrata(); err != nil || fixed&signalFix == 0 {
		abi = min(abi, 5)
	}
	return min(abi, newestABI), nil
}

// ruleset builds the kernel's form of a policy. It leaves the network open.
func ruleset(p Policy) (*os.File, error) {
	abi, err := usableABI()
	if err != nil {
		return nil, err
	}
	config := landlock.Config{HandledAccessFS: byABI[abi].HandledAccessFS, Scoped: byABI[abi].Scoped}
	fd, _, err := config.NewRulesetFD()
	if err != nil {
		return nil, err
	}
	access := map[string]uint64{}
	for _, g := range p.grants() {
		access[g.path] |= rights[g.level]
	}
	for _, path := range p.writeOnly() {
		access[path] |= rights[write] &^ (readRights | ll.AccessFSRefer | ll.AccessFSResolveUnix)
	}
	for path, granted := range access {
		if err := allow(fd, path, granted&uint64(config.HandledAccessFS)); err != nil {
			_ = unix.Close(fd)
			return nil, fmt.Errorf("allow %s: %w", path, err)
		}
	}
	return os.NewFile(uintptr(fd), "ruleset"), nil
}

// allow opens the path itself because go-landlock's rules follow symlinks, and a link beside a
// hidden folder may well lead into it.
func allow(ruleset int, path string, access uint64) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) {
		return err
	} else if err != nil {
		return nil // What is missing or out of the user's reach gets no rights.
	}
	defer func() { _ = unix.Close(fd) }()
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || stat.Mode&unix.S_IFMT == unix.S_IFLNK {
		return nil
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		access &= fileRights
	}
	if access == 0 {
		return nil
	}
	err = ll.LandlockAddPathBeneathRule(ruleset, &ll.PathBeneathAttr{AllowedAccess: access, ParentFd: fd}, 0)
	if errors.Is(err, unix.EBADFD) {
		return nil // A mounted namespace or the like, which Landlock does not govern.
	}
	return err
}
