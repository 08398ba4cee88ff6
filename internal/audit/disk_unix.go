//go:build linux || darwin || freebsd

package audit

import "golang.org/x/sys/unix"

// diskSpace measures, in bytes, the file system that holds path.
func diskSpace(path string) (free, size float64, err error) {
	var fs unix.Statfs_t
	err = unix.Statfs(path, &fs)
	return float64(fs.Bavail) * float64(fs.Bsize), float64(fs.Blocks) * float64(fs.Bsize), err
}
