package audit

import "io"

// stream writes whole lines to something that may take only a part of one.
type stream struct {
	to   io.Writer
	torn bool // the last byte written is not a line break
	// unwrite, if set, takes back the last n bytes and reports whether it could.
	unwrite func(n int) bool
}

func (s *stream) write(line []byte) error {
	if s.torn {
		line = append([]byte{'\n'}, line...)
	}
	n, err := s.to.Write(line)
	if err != nil && (n == 0 || s.unwrite != nil && s.unwrite(n)) {
		return err
	}
	s.torn = line[n-1] != '\n'
	if n >= len(line)-1 {
		return nil // the record is whole; the next write supplies a missing line break
	}
	return err
}

func (*stream) refresh() {}

func (*stream) close() error { return nil }
