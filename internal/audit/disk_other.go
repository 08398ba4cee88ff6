//go:build !linux && !darwin && !freebsd

package audit

import "errors"

func diskSpace(string) (free, size float64, err error) {
	return 0, 0, errors.ErrUnsupported
}
