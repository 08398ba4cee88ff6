package overload

import (
	"errors"
	"net"
	"slices"
	"strings"
	"syscall"
)

// shortages are of descriptors, kernel memory and local ports.
var shortages = []syscall.Errno{syscall.EMFILE, syscall.ENFILE, syscall.ENOBUFS, syscall.ENOMEM, syscall.EADDRNOTAVAIL, syscall.EADDRINUSE}

// OutOfResources reports whether a call failed for lack of something on this
// side, so that the error says nothing about the server.
func OutOfResources(err error) bool {
	lookup, _ := errors.AsType[*net.DNSError](err) // it keeps only the text of its cause
	return slices.ContainsFunc(shortages, func(shortage syscall.Errno) bool {
		return errors.Is(err, shortage) || lookup != nil && strings.HasSuffix(lookup.Err, shortage.Error())
	})
}
