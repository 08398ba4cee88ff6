package webui

import (
	"bytes"
	"regexp"
	"strings"
)

// MaxFile bounds a file whose links are rewritten. Trino's largest script has 5 MB.
const MaxFile = 16 << 20

// HasLinks reports whether files of a type are a UI's own code. Data, which holds users' SQL, is never rewritten.
func HasLinks(contentType string) bool {
	mediaType, _, _ := strings.Cut(contentType, ";")
	return mediaType == "text/html" || mediaType == "text/css" || strings.HasSuffix(mediaType, "/javascript")
}

// link finds the start of a path from the root. It begins with the slash, which makes the search fast.
var link = regexp.MustCompile("/(?:ui/?|v1/|logout)")

// Relink points the paths in a page, script or style sheet at base, which is
// the Root of its cluster as the browser knows it. Only a path that begins a
// string or a url() counts.
func Relink(file []byte, base string) []byte {
	relinked, copied := make([]byte, 0, len(file)+1024), 0
	for _, at := range link.FindAllIndex(file, -1) {
		start, end := at[0], at[1]
		whole := file[end-1] == '/' || end < len(file) && strings.IndexByte("\"'`?#\\", file[end]) >= 0
		if start == 0 || !whole || strings.IndexByte("\"'`(", file[start-1]) < 0 {
			continue
		}
		relinked = append(append(relinked, file[copied:start]...), base...)
		if copied = start; bytes.HasPrefix(file[start:], []byte("/ui")) {
			copied += len("/ui")
		}
	}
	return append(relinked, file[copied:]...)
}

var cookiePath = regexp.MustCompile(`(?i)(;\s*path=)/ui`)

// CookieUnder moves a UI's cookie under the gateway's prefix.
func CookieUnder(prefix, setCookie string) string {
	return cookiePath.ReplaceAllString(setCookie, "${1}"+prefix+"/ui")
}
